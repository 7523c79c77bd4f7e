#include "cli/tables.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backends/http_source.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/remote_file.h"
#include "views/view.h"

namespace feedfs {
namespace {

Result<std::string> ReadBytes(Recipe::Table& table, const SourceOptions& options) {
  if (table.spelling == kStandardInput) return ReadToEnd(STDIN_FILENO, "it", kMaxTableSize);
  if (IsUrl(table.spelling)) {
    FEEDFS_ASSIGN(const auto source, OpenSource(table.spelling, options.With(table.settings, true)));
    table.spelling = source->name();
    if (!IsUrl(table.spelling)) return ReadBytes(table, options);
    if (options.offline) return Status(Code::kInvalid, "--offline allows no download; give a local copy");
    table.settings = source->settings();
    return Download(*source, options.retry_for, {kMaxTableSize, "reading the table"});
  }
  const std::string path = ExpandTilde(table.spelling);
  FEEDFS_ASSIGN(const Fd file, OpenFile(path, O_RDONLY));
  struct stat info {};
  // A pipe, as from <(command), cannot be read again.
  const bool lasting = fstat(file.get(), &info) == 0 && !S_ISFIFO(info.st_mode) && !S_ISCHR(info.st_mode);
  table.spelling = lasting ? ResolvePath(path) : kStandardInput;
  return ReadToEnd(file.get(), path, kMaxTableSize);
}

}  // namespace

Result<Table> LoadTable(Recipe::Table& table, const SourceOptions& options, const Catalog* previous,
                        size_t number) {
  const auto stored = [&](const char* reason) {
    LogInfo(fmt::format("using the view's copy of {}, since that {}", table.name(), reason));
    return StoredTable(*previous, number);
  };
  if (previous != nullptr && table.spelling == kStandardInput) return stored("cannot be read again");
  if (previous != nullptr && options.offline && IsUrl(table.spelling)) return stored("takes a download");
  if (previous != nullptr && table.spelling.find(kQueryMark) != std::string::npos)
    return stored("has a query, which is not stored");
  const std::string typed = table.spelling;
  Result<std::string> bytes = ReadBytes(table, options);
  if (bytes.ok()) return ParseTable(*std::move(bytes), table.name(), table.on);
  const bool gone = bytes.status().code() == Code::kNotFound;
  if (previous != nullptr && gone) return stored("is gone");
  // A URL that was not understood may hold a secret.
  const bool shown =
      !IsUrl(typed) || table.spelling != typed || typed.find_first_of("@?") == std::string::npos;
  return Status(bytes.status().code(),
                fmt::format("cannot read the table{}: {}{}", shown && !gone ? " " + table.name() : "",
                            bytes.status().message(), gone ? "; check --labels" : ""));
}

}  // namespace feedfs
