#include "tables/packed_table.h"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/limits.h"
#include "base/path.h"
#include "tables/table.h"

namespace feedfs {
namespace {

constexpr std::string_view kGzipMagic = "\x1f\x8b";

Status Damage(const char* cause) {
  return InvalidError("it is damaged or cut short ({}); copy it again",
                      cause == nullptr ? "it ends too soon" : cause);
}

Status CheckUnpackedSize(uint64_t size) {
  static const uint64_t limit = std::min(kMaxPipedTableSize, UsableMemory() / 4);
  return size <= limit
             ? Status()
             : InvalidError("it unpacks to more than the limit of {}; unpack it first", FormatSize(limit));
}

// libarchive would pass over its checksums.
Result<std::string> Gunzip(std::string_view bytes) {
  z_stream stream{};
  if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  std::string text;
  while (true) {
    const size_t given = stream.avail_in = std::min<size_t>(bytes.size(), kMiB);
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
    std::array<char, 64 * kKiB> buffer;
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = buffer.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END) return Damage(stream.msg);
    bytes.remove_prefix(given - stream.avail_in);
    text.append(buffer.data(), buffer.size() - stream.avail_out);
    FEEDFS_TRY(CheckUnpackedSize(text.size()));
    if (result == Z_OK) continue;
    if (bytes.find_first_not_of('\0') == std::string_view::npos) return text;
    inflateReset(&stream);
  }
}

// By their paths.
Result<std::map<std::string, std::string>> UnpackMembers(std::string_view bytes, bool is_zip) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(), archive_read_free);
  const auto damage = [&] { return Damage(archive_error_string(reader.get())); };
  if (is_zip) {
    archive_read_support_format_zip_seekable(reader.get());
  } else {
    for (const int filter : {ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_XZ, ARCHIVE_FILTER_ZSTD})
      archive_read_support_filter_by_code(reader.get(), filter);
    archive_read_support_format_raw(reader.get());
    archive_read_support_format_empty(reader.get());
  }
  if (archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK) return damage();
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
      FEEDFS_TRY(CheckUnpackedSize(total += size));
      member.append(buffer, 0, size);
    }
  }
  return members;
}

}  // namespace

Result<std::optional<std::string>> UnpackTable(std::string_view bytes, const std::string& name) {
  if (bytes.starts_with(kGzipMagic)) {
    FEEDFS_ASSIGN(std::string text, Gunzip(bytes));
    return std::optional(std::move(text));
  }
  constexpr std::array<std::string_view, 2> kMagics = {"\x28\xb5\x2f\xfd", "\xfd\x37zXZ"};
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
