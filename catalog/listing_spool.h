// Collects a listing in a scratch file, whatever order it arrives in, and turns it into a catalog's tree.
// It holds 8 bytes an object in memory.
#pragma once

#include <functional>
#include <vector>

#include "backends/source.h"
#include "base/coding.h"
#include "base/file.h"
#include "catalog/catalog_writer.h"

namespace feedfs {

// An attachment: the path and ListedObject::download_name of each object that has one.
inline constexpr std::string_view kDownloadNames = "download names";

class ListingSpool : public ListSink {
 public:
  // `progress` is told how many objects have arrived.
  ListingSpool(Fd scratch, bool keep_junk, std::function<void(uint64_t)> progress);

  Status Add(std::span<const ListedObject> objects) override;
  void Restart() override;

  // As CatalogWriter::AddFile, in any order.
  Status AddFile(std::string_view path, const Entry& file);

  // Of two files with one path, the later is kept, unless this fails.
  using SettleClash = std::function<Status(std::string_view path, const Entry& earlier, const Entry& later)>;
  // Adds every object to `writer`, to the tree or as left out.
  Status WriteTo(CatalogWriter& writer, const SettleClash& settle = nullptr);
  // Whether the scratch file failed, as opposed to the source.
  bool failed() const { return failed_; }

 private:
  void Append(std::string_view path, const Entry& file, bool readable);
  Status Flush();
  void Sort(std::string_view records);

  const Fd scratch_;
  const bool keep_junk_;
  const std::function<void(uint64_t)> progress_;
  Encoder buffer_;
  Encoder download_names_;
  uint64_t flushed_ = 0;
  bool failed_ = false;
  std::vector<uint64_t> offsets_;                // Of the records.
  std::vector<std::pair<size_t, size_t>> runs_;  // The ranges of offsets_ that arrived together.
};

}  // namespace feedfs
