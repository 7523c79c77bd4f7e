#include "tables/packed_table.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/limits.h"
#include "base/path.h"
#include "tables/table.h"

namespace feedfs {
namespace {

// By their paths.
Result<std::map<std::string, std::string>> UnpackMembers(std::string_view bytes, bool is_zip) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(), archive_read_free);
  const auto damage = [&] {
    const char* cause = archive_error_string(reader.get());
    return InvalidError("it is damaged or cut short ({}); copy it again",
                        cause == nullptr ? "no cause is given" : cause);
  };
  if (is_zip) {
    archive_read_support_format_zip_seekable(reader.get());
  } else {
    for (const int filter :
         {ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_XZ, ARCHIVE_FILTER_ZSTD})
      archive_read_support_filter_by_code(reader.get(), filter);
    archive_read_support_format_raw(reader.get());
    archive_read_support_format_empty(reader.get());
  }
  if (archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK) return damage();
  const uint64_t limit = std::min(kMaxPipedTableSize, UsableMemory() / 4);
  uint64_t total = 0;
  std::map<std::string, std::string> members;
  std::string buffer(kMiB, '\0');
  archive_entry* entry = nullptr;
  for (int found = 0; (found = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    if (found < ARCHIVE_WARN) return damage();
    const std::string path = archive_entry_pathname(entry) == nullptr ? "" : archive_entry_pathname(entry);
    if (path.ends_with('/') || NameOf(path).starts_with("._")) continue;
    std::string& member = members[path];
    for (la_ssize_t size = 0; (size = archive_read_data(reader.get(), buffer.data(), buffer.size())) != 0;) {
      if (size < 0) return damage();
      if ((total += size) > limit)
        return InvalidError("it unpacks to more than the limit of {}; unpack it first", FormatSize(limit));
      member.append(buffer, 0, size);
    }
  }
  return members;
}

}  // namespace

Result<std::optional<std::string>> UnpackTable(std::string_view bytes, const std::string& name) {
  constexpr std::array<std::string_view, 3> kMagics = {"\x1f\x8b", "\x28\xb5\x2f\xfd", "\xfd\x37zXZ"};
  const bool is_zip = bytes.starts_with("PK\x03\x04");
  const bool is_bzip2 = bytes.starts_with("BZh") && bytes.size() > 10 && bytes.substr(4, 6) == "1AY&SY";
  if (!is_zip && !is_bzip2 &&
      std::ranges::none_of(kMagics, [&](std::string_view magic) { return bytes.starts_with(magic); }))
    return std::optional<std::string>();
  FEEDFS_ASSIGN(auto members, UnpackMembers(bytes, is_zip));
  if (members.contains("xl/workbook.xml")) {
    FEEDFS_ASSIGN(std::string csv, WorkbookAsCsv(members, name));
    return std::optional(std::move(csv));
  }
  if (members.size() > 1)
    return InvalidError(
        "it is a zip of several files, or a spreadsheet that is no .xlsx; unpack the table, or save it as "
        "CSV");
  return std::optional(members.empty() ? "" : std::move(members.begin()->second));
}

}  // namespace feedfs
