// From an archive's members to the tree that extracting it would give, with links replaced by their targets.
#pragma once

#include <span>

#include "archives/archive_index.h"

namespace feedfs {

enum class Omission {
  kEscapes,   // Its name has "..", or is empty or too long.
  kReplaced,  // By a later member of its name.
  kNoFile,    // A device, or a link that leads out, to nothing or round in a circle.
  kShadowed,  // A link that other members lie below.
  kDamaged,   // Or unsupported, and the user has asked to skip such.
};

struct MemberTree {
  // kBadArchive if links to folders multiply the members beyond reason. `members` must outlive the result.
  static Result<MemberTree> Of(std::span<const RawMember> members);

  struct Placed {
    std::string path;         // Relative, with no "." or ".." and no slash at its end.
    const RawMember* member;  // A file, a folder or an unsupported member.
  };
  // Sorted, each path once.
  std::vector<Placed> placed;
  std::vector<std::pair<Omission, std::string>> omitted;
};

}  // namespace feedfs
