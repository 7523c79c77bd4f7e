// Machines of different releases compare digests, so how one is made must not change.
#include "base/coding.h"
#include "base/hash.h"
#include "catalog/catalog.h"

namespace feedfs {

Result<std::string> Catalog::Digest(TimePoint deadline) const {
  const Lock lock(digest_mutex_);
  bool late = false;
  Encoder record;
  FEEDFS_TRY(ForEachFile(
      digested_, root_.end, [&](const Entry& file, std::string_view path) REQUIRES(digest_mutex_) {
        const ObjectRef object = ObjectOf(file, path);
        record.Clear();
        record.Fixed64(digest_.high)
            .Fixed64(digest_.low)
            .String(path)
            .Varint(file.size)
            .String(object.key)
            .String(WithoutCommit(object.version));
        const Member member = file.member.empty() ? Member() : Member::Decode(file.member).value();
        for (const Step& step : member.steps) record.Varint(step.offset).Raw(step.state);
        digest_ = HashTo128(record.bytes());
        digested_ = file.id + 1;
        late = Clock::now() > deadline;
        return !late;
      }));
  return late ? "" : digest_.ToHex();
}

}  // namespace feedfs
