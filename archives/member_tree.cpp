#include "archives/member_tree.h"

#include <algorithm>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

using Kind = RawMember::Kind;

// As in Linux.
constexpr size_t kMostLinksFollowed = 40;
constexpr uint64_t kCopiesAlwaysAllowed = 1'000'000;
constexpr uint64_t kCopiesPerMember = 16;
constexpr uint64_t kStepsPerCopy = 8;
// A copy with a longer path counts for several.
constexpr uint64_t kUsualPath = 256;
constexpr size_t kLongestName = 16 * kKiB;

// None if it would leave the archive, or is too long for a path.
std::optional<std::string> Normalise(std::string_view name) {
  if (name.size() > kLongestName) return std::nullopt;
  std::string path;
  for (const std::string_view part : Split(name, '/')) {
    if (part == "..") return std::nullopt;
    if (!part.empty() && part != ".") path.append(path.empty() ? "" : "/").append(part);
  }
  return path;
}

class TreeBuilder {
 public:
  explicit TreeBuilder(std::span<const RawMember> members)
      : copies_left_(kCopiesAlwaysAllowed + kCopiesPerMember * members.size()),
        steps_left_(kStepsPerCopy * copies_left_) {
    named_.reserve(members.size());
    for (const RawMember& member : members) {
      std::optional<std::string> path = Normalise(member.name);
      if (path && !path->empty()) {
        named_.push_back({*std::move(path), &member, &member});
      } else if (member.kind != Kind::kFolder) {
        tree_.omitted.emplace_back(Omission::kEscapes, member.name.substr(0, kLongestName));
      }
    }
    std::ranges::stable_sort(named_, {}, &Named::path);
    FollowHardLinks();
    KeepLastOfEachName();
  }

  Result<MemberTree> Build() {
    tree_.placed.reserve(named_.size());
    for (const Named& named : named_) FEEDFS_TRY(Place(named.path, named));
    if (!std::ranges::is_sorted(tree_.placed, {}, &MemberTree::Placed::path))
      std::ranges::sort(tree_.placed, {}, &MemberTree::Placed::path);
    return std::move(tree_);
  }

 private:
  struct Named {
    std::string path;
    const RawMember* own;
    const RawMember* member;  // For a hard link, its target, or null.
  };

  // A link means the member that had the name when the link was written.
  void FollowHardLinks() {
    std::vector<Named*> links;
    for (Named& named : named_) {
      if (named.own->kind == Kind::kHardLink) links.push_back(&named);
    }
    std::ranges::sort(links, {}, &Named::own);
    for (Named* link : links) {
      const auto same =
          std::ranges::equal_range(named_, Normalise(link->own->detail).value_or(""), {}, &Named::path);
      const auto later = std::ranges::lower_bound(same, link->own, {}, &Named::own);
      link->member = later == same.begin() ? nullptr : std::prev(later)->member;
    }
  }

  void KeepLastOfEachName() {
    std::vector<Named> kept;
    kept.reserve(named_.size());
    for (Named& named : named_) {
      if (kept.empty() || kept.back().path != named.path) {
        kept.push_back(std::move(named));
        continue;
      }
      // tar writes a file that it is given twice as a link to itself.
      if (kept.back().member != named.member && kept.back().own->kind != Kind::kFolder)
        tree_.omitted.emplace_back(Omission::kReplaced, named.path);
      kept.back() = std::move(named);
    }
    named_ = std::move(kept);
  }

  const RawMember* Find(const std::string& path) const {
    const auto found = std::ranges::lower_bound(named_, path, {}, &Named::path);
    return found != named_.end() && found->path == path ? found->member : nullptr;
  }

  std::span<const Named> Below(const std::string& folder) const {
    return {std::ranges::lower_bound(named_, folder + '/', {}, &Named::path),
            std::ranges::lower_bound(named_, folder + static_cast<char>('/' + 1), {}, &Named::path)};
  }

  // Where `target` leads from `folder`, as a path with no link in it.
  std::optional<std::string> Follow(std::string folder, std::string_view target, size_t& followed) {
    if (target.empty() || target.size() > kLongestLink || target.starts_with('/') ||
        ++followed > kMostLinksFollowed)
      return std::nullopt;
    for (const std::string_view part : Split(target, '/')) {
      steps_left_ = Excess(steps_left_, 1 + folder.size() / kUsualPath);
      if (steps_left_ == 0) return std::nullopt;
      if (part.empty() || part == ".") continue;
      if (part == ".." && folder.empty()) return std::nullopt;
      std::optional<std::string> next =
          part == ".." ? std::string(DirOf(folder)) : (folder.empty() ? "" : folder + "/").append(part);
      if (const RawMember* link = Find(*next); link != nullptr && link->kind == Kind::kSymbolicLink)
        next = Follow(folder, link->detail, followed);
      if (!next) return std::nullopt;
      folder = *std::move(next);
    }
    return folder;
  }

  Status Omit(Omission why, std::string path) {
    tree_.omitted.emplace_back(why, std::move(path));
    return {};
  }

  Status Place(std::string path, const Named& named) {
    const RawMember* member = named.member;
    if (member != nullptr && member->kind == Kind::kSymbolicLink) {
      if (!Below(named.path).empty()) return Omit(Omission::kShadowed, std::move(path));
      size_t followed = 0;
      const std::string target =
          Follow(std::string(DirOf(named.path)), member->detail, followed).value_or("");
      if (steps_left_ == 0)
        return BadArchiveError("its links lead through more names than the limit, as they may if they loop");
      if (!Below(target).empty()) return PlaceCopy(path, named, target);
      member = Find(target);
    }
    if (member == nullptr || member->kind == Kind::kSpecial) return Omit(Omission::kNoFile, std::move(path));
    tree_.placed.push_back({std::move(path), member});
    return {};
  }

  Status PlaceCopy(const std::string& path, const Named& link, const std::string& folder) {
    entered_.push_back(&link);
    const bool loops =
        entered_.size() > kMostLinksFollowed ||
        std::ranges::any_of(entered_, [&](const Named* each) { return IsWithin(each->path, folder); });
    if (loops) FEEDFS_TRY(Omit(Omission::kNoFile, path));
    for (const Named& named : loops ? std::span<const Named>() : Below(folder)) {
      copies_left_ = Excess(copies_left_, 1 + (path.size() + named.path.size()) / kUsualPath);
      if (copies_left_ == 0) {
        return BadArchiveError("its links to folders repeat more than the limit, which is " +
                               FormatCount(kCopiesAlwaysAllowed, "member") + " and " +
                               FormatCount(kCopiesPerMember) + " for each that it has");
      }
      FEEDFS_TRY(Place(path + named.path.substr(folder.size()), named));
    }
    entered_.pop_back();
    return {};
  }

  std::vector<Named> named_;           // By path.
  std::vector<const Named*> entered_;  // The links whose folders are being copied.
  uint64_t copies_left_;
  uint64_t steps_left_;  // In following links, a name each.
  MemberTree tree_;
};

}  // namespace

Result<MemberTree> MemberTree::Of(std::span<const RawMember> members) { return TreeBuilder(members).Build(); }

}  // namespace feedfs
