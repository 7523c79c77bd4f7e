// Machines of different releases compare digests, so how one is made must not change.
#include "base/coding.h"
#include "base/hash.h"
#include "catalog/catalog.h"

namespace feedfs {

Result<std::string> Catalog::Digest() const {
  const std::lock_guard lock(digest_mutex_);
  if (!digest_.empty()) return digest_;
  Hash128 hash;
  Encoder record;
  FEEDFS_TRY(ForEachFile(kRootEntry, root_.end, [&](const Entry& file, std::string_view path) {
    const ObjectRef object = ObjectOf(file, path);
    record.Clear();
    record.Fixed64(hash.high)
        .Fixed64(hash.low)
        .String(path)
        .Varint(file.size)
        .String(object.key)
        .String(WithoutCommit(object.version));
    const Member member = file.member.empty() ? Member() : Member::Decode(file.member).value();
    for (const Step& step : member.steps) record.Varint(step.offset);
    hash = HashTo128(record.bytes());
    return true;
  }));
  return digest_ = hash.ToHex();
}

}  // namespace feedfs
