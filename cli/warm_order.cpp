// feedfs warm --order
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/log.h"
#include "base/mount_table.h"
#include "base/path.h"
#include "base/random_id.h"
#include "cli/commands.h"
#include "dataset/tree.h"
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
  if (!bytes.ok())
    return Status(bytes.status().code(),
                  fmt::format("cannot read {}; check --order", bytes.status().message()));
  return DecodePathList(*std::move(bytes), encoding);
}

// Sorts paths by the tree that they lie in, which is a mount's root or one of its views.
class Trees {
 public:
  explicit Trees(std::string base) : base_(std::move(base)) {}

  // False if it is in no mount.
  bool Add(std::string_view path) {
    const std::string_view folder = FolderOf(path);
    auto place = places_.find(folder);
    if (place == places_.end()) place = places_.emplace(folder, Locate(folder)).first;
    const auto& [top, below] = place->second;
    if (!top.empty()) paths[top].push_back(below + std::string(NameOf(path)));
    return !top.empty();
  }

  std::map<std::string, std::vector<std::string>> paths;  // By the tree's top folder, and relative to it.

 private:
  std::pair<std::string, std::string> Locate(std::string_view folder) const {
    const std::string real =
        ResolvePath(folder.starts_with('/') ? std::string(folder) : base_ + "/" + std::string(folder)) + "/";
    const std::optional<MountEntry> holder = MountHolding(real, mounts_);
    if (!holder || !holder->is_feedfs()) return {};
    size_t size = holder->point.size() + 1;
    const std::string views = std::string(kViewsFolder) + "/";
    if (real.compare(size, views.size(), views) == 0 && real.size() > size + views.size())
      size = real.find('/', size + views.size()) + 1;
    return {real.substr(0, size), real.substr(size)};
  }

  const std::string base_;
  const std::vector<MountEntry> mounts_ = ReadMountTable();
  std::map<std::string, std::pair<std::string, std::string>, std::less<>>
      places_;  // By folder, as it was spelt.
};

}  // namespace

Status RunWarmOrder(const WarmArguments& arguments) {
  if (arguments.paths.size() > 1)
    return {Code::kInvalid, "--order takes one PATH at most: the folder that its paths are relative to"};
  FEEDFS_ASSIGN(const std::string text, ReadList(arguments.order, arguments.encoding));
  const std::vector<std::string_view> paths = SplitPathList(text);
  if (paths.empty()) return {Code::kInvalid, "the order is empty; give one path a line"};
  if (paths.size() > kMostPaths)
    return {Code::kInvalid,
            fmt::format("an order has at most {}; announce it in parts", FormatCount(kMostPaths, "path"))};

  Trees trees(ResolvePath(arguments.paths.empty() ? "." : arguments.paths.front()));
  Announced outcome;
  for (const std::string_view path : paths) {
    if (!trees.Add(path) && outcome.unknown++ == 0) outcome.first_unknown = path;
  }
  for (const auto& [top, inside] : trees.paths) {
    FEEDFS_ASSIGN(const Fd folder, OpenFile(top, O_RDONLY | O_DIRECTORY));
    FEEDFS_TRY(Announce(folder, RandomId(), inside, outcome));
  }
  if (outcome.unknown == paths.size()) {
    return {Code::kNotFound,
            fmt::format("no path of the order, such as {}, is a file in a feedfs mount; give one path a "
                        "line, and as PATH the folder that they are relative to",
                        Quoted(outcome.first_unknown))};
  }
  if (outcome.unknown > 0) {
    LogWarning(fmt::format("{} of the order, such as {}, named no file in a feedfs mount",
                           FormatCount(outcome.unknown, "path"), Quoted(outcome.first_unknown)));
  }
  fmt::print("Announced {}. They are fetched just ahead of their reads.\n",
             FormatCount(paths.size() - outcome.unknown, "file"));
  return {};
}

}  // namespace feedfs
