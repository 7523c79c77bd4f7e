#include "catalog/joined_parts.h"

#include "base/path.h"
#include "catalog/path_rules.h"

namespace feedfs {
namespace {

class JoinedParts : public Joining {
 public:
  JoinedParts(ObjectRef first, uint64_t size, SeekPoints points)
      : first_(std::move(first)), size_(size), points_(std::move(points)) {}

  std::pair<ObjectRef, uint64_t> PartAt(uint64_t offset) const override {
    const ByteRange span = points_.SpanAt(offset, size_);
    if (span.begin == 0) return {first_, 0};
    const SeekPoint point = points_.Before(offset);
    Decoder in(point.state);
    const std::string_view name = in.String();
    const std::string_view version = in.String();
    // They may have come from anyone's export.
    const bool is_sound = IsSpellable(name) && NameOf(name) == name && IsPlainVersion(version);
    const std::string commit = first_.version.substr(WithoutCommit(first_.version).size());
    return {{is_sound ? std::string(FolderOf(first_.key)).append(name) : first_.key,
             is_sound ? std::string(version) + commit : "unknown", span.size(), first_.source},
            span.begin};
  }

 private:
  const ObjectRef first_;
  const uint64_t size_;
  const SeekPoints points_;
};

}  // namespace

std::pair<Step, SeekPoints> StepThatJoins(std::span<const ObjectRef> parts) {
  Step step{.codec = Codec::kJoined, .length = parts.front().size, .size = parts.front().size};
  std::vector<SeekPoint> starts;
  for (const ObjectRef& part : parts.subspan(1)) {
    starts.push_back({step.size, starts.size() + 1, 0,
                      Encoder().String(NameOf(part.key)).String(WithoutCommit(part.version)).Take()});
    step.size += part.size;
  }
  SeekPoints points = SeekPoints::Of(starts);
  step.points = points.id();
  step.state = Encoder().Fixed64(step.points).Take();
  return {std::move(step), std::move(points)};
}

ObjectRef Joined(const ObjectRef& first, const Step& step, SeekPoints points) {
  return {.key = first.key,
          .version = Encoder().String(WithoutCommit(first.version)).Raw(step.state).Take(),
          .size = step.size,
          .source = first.source,
          .joining = std::make_shared<const JoinedParts>(
              ObjectRef{first.key, first.version, first.size, first.source}, step.size, std::move(points))};
}

}  // namespace feedfs
