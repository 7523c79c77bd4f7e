// feedfs warm --order
#include <fcntl.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "cli/commands.h"
#include "fs/announce.h"
#include "tables/path_list.h"
#include "tables/unicode.h"

namespace feedfs {
namespace {

constexpr size_t kMostPaths = 50'000'000;

Result<std::string> ReadList(const std::string& file, const std::string& encoding) {
  Result<std::string> bytes = file == kStandardInput
                                  ? ReadToEnd(STDIN_FILENO, "standard input", kLargestPathList)
                                  : ReadFile(ExpandTilde(file), kLargestPathList);
  if (!bytes.ok()) return bytes.status().Wrap("cannot read ", "; check --order");
  return DecodePathList(*std::move(bytes), encoding);
}

}  // namespace

Status RunWarmOrder(const WarmArguments& arguments) {
  if (arguments.paths.size() > 1)
    return InvalidError("--order takes one PATH at most: the folder that its paths are relative to");
  FEEDFS_ASSIGN(const std::string text, ReadList(arguments.order, arguments.encoding));
  const std::vector<std::string_view> paths = SplitPathList(text);
  if (paths.empty()) return InvalidError("the order is empty; give one path a line");
  if (paths.size() > kMostPaths)
    return InvalidError("an order has at most {}; announce it in parts", FormatCount(kMostPaths, "path"));

  FEEDFS_ASSIGN(const Announced outcome,
                AnnouncePaths(arguments.paths.empty() ? "." : arguments.paths.front(), paths));
  if (outcome.unknown == paths.size()) {
    return NotFoundError(
        "no path of the order, such as {}, is a file in a feedfs mount; give one path a "
        "line, and as PATH the folder that they are relative to",
        Quoted(outcome.first_unknown));
  }
  if (outcome.unknown > 0) {
    LogWarning("{} of the order, such as {}, named no file in a feedfs mount",
               FormatCount(outcome.unknown, "path"), Quoted(outcome.first_unknown));
  }
  fmt::print("Announced {}. They are fetched just ahead of their reads.\n",
             FormatCount(paths.size() - outcome.unknown, "file"));
  return {};
}

}  // namespace feedfs
