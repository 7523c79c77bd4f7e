#include "fs/announce_client.h"

#include <fcntl.h>

#include <cerrno>

#include "base/coding.h"
#include "base/file.h"
#include "base/mount_table.h"
#include "base/random_id.h"
#include "base/text.h"
#include "dataset/tree.h"

namespace feedfs {
namespace {

struct InTree {
  std::string path;
  ByteRange range;
};

// Sorts paths by the tree that they lie in, which is a mount's root or one of its views.
class Trees {
 public:
  explicit Trees(std::string base) : base_(std::move(base)) {}

  // False if it is in no mount.
  bool Add(std::string_view path, ByteRange range) {
    const std::string_view folder = FolderOf(path);
    auto place = places_.find(folder);
    if (place == places_.end()) place = places_.emplace(folder, Locate(folder)).first;
    const auto& [top, below] = place->second;
    if (!top.empty()) paths[top].push_back({below + std::string(NameOf(path)), range});
    return !top.empty();
  }

  std::map<std::string, std::vector<InTree>> paths;  // By the tree's top folder, and relative to it.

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

// Appends `paths`, which are relative to the open `folder`, to the order that has this token.
Status Announce(const Fd& folder, uint64_t token, std::span<const InTree> paths, Announced& outcome) {
  // Paths alone save 16 bytes each.
  const bool has_ranges = std::ranges::any_of(paths, [](const InTree& each) { return !each.range.empty(); });
  constexpr size_t kRoom = sizeof(AnnounceBuffer) - 16;
  const auto note_unknown = [&](uint64_t count, const std::string& first) {
    if (std::exchange(outcome.unknown, outcome.unknown + count) == 0) outcome.first_unknown = first;
  };
  while (!paths.empty()) {
    std::string body;
    size_t count = 0;
    for (; count < paths.size(); ++count) {
      const auto& [path, range] = paths[count];
      const bool repeats = has_ranges && count > 0 && path == paths[count - 1].path;
      Encoder entry;
      entry.Raw((repeats ? "" : path) + '\0');
      if (has_ranges) entry.Fixed64(range.begin).Fixed64(range.size());
      if (body.size() + entry.bytes().size() > kRoom) break;
      body += entry.bytes();
    }
    if (count == 0) note_unknown(1, paths.front().path);
    AnnounceBuffer buffer{};
    std::ranges::copy(Encoder()
                          .Fixed32(has_ranges ? kRangesVersion : kPathsVersion)
                          .Fixed64(token)
                          .Fixed32(body.size())
                          .Raw(body)
                          .bytes(),
                      buffer.begin());
    if (ioctl(folder.get(), kAnnounceCommand, buffer.data()) != 0)
      return ErrnoStatus(errno, "the mount did not take the order");
    Decoder reply({buffer.data(), buffer.size()});
    const uint32_t unknown = reply.Fixed32();
    if (const uint32_t first = reply.Fixed32(); unknown > 0 && first < count)
      note_unknown(unknown, paths[first].path);
    paths = paths.subspan(std::max<size_t>(count, 1));
  }
  return {};
}

}  // namespace

Result<Announced> AnnounceOrder(const std::string& base, std::span<const NamedRange> order) {
  Trees trees(ResolvePath(base));
  Announced outcome;
  for (const auto& [path, range] : order) {
    if (!trees.Add(path, range) && outcome.unknown++ == 0) outcome.first_unknown = path;
  }
  for (const auto& [top, inside] : trees.paths) {
    FEEDFS_ASSIGN(const Fd folder, OpenFile(top, O_RDONLY | O_DIRECTORY));
    FEEDFS_TRY(Announce(folder, RandomId(), inside, outcome));
  }
  return outcome;
}

}  // namespace feedfs
