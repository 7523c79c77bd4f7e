// A view as one portable file. It is not the catalog's own file, because LMDB's pages differ between machines
// and LMDB trusts them; an export may come from anyone. docs/formats.md describes it.
#pragma once

#include <string>
#include <string_view>

#include "base/units.h"
#include "catalog/catalog.h"

namespace feedfs {

inline constexpr std::string_view kExportMagic = "feedfs view export ";
inline constexpr uint64_t kMaxExportSize = 16 * kGiB;

// It leaves out the names of this machine's profiles and files of certificates, and the rows of its tables
// that belong to none of its files.
Result<std::string> ExportView(const Catalog& view, const std::string& name);

// Checks the version and the checksum, and returns the name that the view was exported under.
Result<std::string> NameOfExport(std::string_view bytes);
// Checks all the rest, and writes the catalog into the empty `file`. `source` is what people call it.
Status ImportView(std::string_view bytes, const std::string& source, uint64_t id, const Fd& file);

}  // namespace feedfs
