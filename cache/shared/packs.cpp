#include "cache/shared/packs.h"

#include <algorithm>

#include "base/coding.h"

namespace feedfs {
namespace {

static_assert(kPackSize <= SharedEntry::kBlockSize);

// As ObjectRef::number, it marks a pack itself.
constexpr uint64_t kWholePack = UINT64_MAX;
// How long a pack's files are retried together. After that, each is fetched alone.
constexpr Duration kRetryMembersFor = 5s;
constexpr size_t kMostPacksRemembered = 1 << 20;

struct PackContents : Packer {
  explicit PackContents(Pack of) : pack(std::move(of)) {}
  Pack PackOf(uint64_t) const override { return pack; }
  const Pack pack;
};

const Pack& ContentsOf(const ObjectRef& pack) { return static_cast<const PackContents&>(*pack.packer).pack; }

void Remember(std::unordered_set<uint64_t>& packs, uint64_t pack) {
  if (packs.size() == kMostPacksRemembered) packs.clear();
  packs.insert(pack);
}

// A range of a pack, whose members arrive in any order.
struct Assembly {
  Assembly(uint64_t size, std::shared_ptr<ReadSink> next) : bytes(size, '\0'), sink(std::move(next)) {}

  void OnMemberDone(const Status& status) {
    Lock lock(mutex);
    if (outcome.ok()) outcome = status;
    if (--members > 0) return;
    const Status final = outcome;
    lock.unlock();
    if (final.ok()) sink->OnData(bytes);
    sink->OnDone(final);
  }

  std::string bytes;
  const std::shared_ptr<ReadSink> sink;
  Mutex mutex;
  size_t members GUARDED_BY(mutex) = 0;
  Status outcome GUARDED_BY(mutex);
};

class MemberSink : public ReadSink {
 public:
  MemberSink(std::shared_ptr<Assembly> assembly, uint64_t place)
      : assembly_(std::move(assembly)), place_(place) {
    const Lock lock(assembly_->mutex);
    ++assembly_->members;
  }
  void OnData(std::string_view bytes) override {
    place_ += bytes.copy(assembly_->bytes.data() + place_, bytes.size());
  }
  void OnDone(Status status) override { assembly_->OnMemberDone(status); }

 private:
  const std::shared_ptr<Assembly> assembly_;
  uint64_t place_;
};

SchedulerOptions ForMembers(SchedulerOptions options) {
  options.retry_for = std::min(options.retry_for, kRetryMembersFor);
  return options;
}

}  // namespace

PackBuilder::PackBuilder(ByteSource& origin, SchedulerOptions options)
    : origin_(origin), scheduler_(origin, ForMembers(std::move(options))) {}

bool PackBuilder::IsOfThisMachine(const ObjectRef& object) {
  return object.number != kWholePack && origin_.IsOfThisMachine(object);
}

void PackBuilder::Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) {
  if (object.number != kWholePack) return origin_.Read(object, range, std::move(sink));
  const Priority priority = sink->is_urgent() ? Priority::kReader : Priority::kReadAhead;
  const auto assembly = std::make_shared<Assembly>(range.size(), std::move(sink));
  Scheduler::Downloads downloads;
  uint64_t offset = 0;
  for (const ObjectRef& member : ContentsOf(object).members) {
    if (const ByteRange part = range.Intersect({offset, offset + member.size}); !part.empty()) {
      downloads.push_back(
          Scheduler::NewDownload(member, {part.begin - offset, part.end - offset}, priority,
                                 std::make_shared<MemberSink>(assembly, part.begin - range.begin)));
    }
    offset += member.size;
  }
  scheduler_.Pump(std::move(downloads));
}

class PackReader::Part : public SinkRelay {
 public:
  Part(PackReader& reader, uint64_t pack, Wanted wanted)
      : SinkRelay(wanted.sink), reader_(reader), pack_(pack), wanted_(std::move(wanted)) {}

  void OnData(std::string_view bytes) override {
    next()->OnData(bytes);
    wanted_.range.begin += bytes.size();
  }
  void OnDone(Status status) override {
    wanted_.range.empty() ? next()->OnDone({}) : reader_.Fail(wanted_, pack_, status);
  }

 private:
  PackReader& reader_;
  const uint64_t pack_;
  Wanted wanted_;
};

class PackReader::Whole : public ReadSink {
 public:
  Whole(PackReader& reader, uint64_t pack, ObjectRef object)
      : reader_(reader), pack_(pack), object_(std::move(object)) {}

  void OnData(std::string_view bytes) override { bytes_ += bytes; }
  void OnDone(Status status) override {
    const bool arrived = bytes_.size() == object_.size;
    // Deliver the files before ending any read, or the freed places would start their queued downloads.
    uint64_t offset = 0;
    for (const ObjectRef& member : ContentsOf(object_).members) {
      if (arrived) reader_.keep_(member, std::string_view(bytes_).substr(offset, member.size));
      offset += member.size;
    }
    Lock lock(reader_.mutex_);
    const std::vector<Wanted> all = std::move(reader_.arriving_.extract(pack_).mapped());
    if (arrived) Remember(reader_.kept_, pack_);
    lock.unlock();
    for (const Wanted& wanted : all) {
      if (arrived)
        wanted.sink->OnData(
            std::string_view(bytes_).substr(wanted.offset + wanted.range.begin, wanted.range.size()));
      arrived ? wanted.sink->OnDone({}) : reader_.Fail(wanted, pack_, status);
    }
  }
  bool is_urgent() const override {
    const Lock lock(reader_.mutex_);
    return std::ranges::any_of(reader_.arriving_.at(pack_),
                               [](const Wanted& wanted) { return wanted.sink->is_urgent(); });
  }

 private:
  PackReader& reader_;
  const uint64_t pack_;
  const ObjectRef object_;
  std::string bytes_;
};

// None if it is not to be shared as one.
std::optional<ObjectRef> PackReader::ObjectOf(Pack pack) {
  if (pack.members.size() < 2) return std::nullopt;
  ObjectRef object{.source = pack.members.front().source, .number = kWholePack};
  Encoder identities;
  for (const ObjectRef& member : pack.members) {
    if (builder_.IsOfThisMachine(member)) return std::nullopt;
    const ObjectId id = IdentifyObject(StoreOf(member), member);
    identities.Fixed64(id.high).Fixed64(id.low);
    object.size += member.size;
  }
  object.version = "pack:" + HashTo128(identities.bytes()).ToHex();
  object.packer = std::make_shared<PackContents>(std::move(pack));
  return object;
}

void PackReader::Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) {
  // A hedge bypasses the pack, since the pack is what is slow.
  if (object.packer && sink->is_hedge()) return builder_.Read(object, range, std::move(sink));
  const std::optional<ObjectRef> pack =
      object.packer && cache_.IsReadable() ? ObjectOf(object.packer->PackOf(object.number)) : std::nullopt;
  if (!pack) return cache_.Read(object, range, std::move(sink));
  Wanted wanted{object, range, 0, std::move(sink)};
  for (auto member = ContentsOf(*pack).members.begin(); member->number != object.number; ++member)
    wanted.offset += member->size;

  const uint64_t name = HashTo64(pack->version);
  const auto all_of_it = std::make_shared<Whole>(*this, name, *pack);
  Lock lock(mutex_);
  if (const auto found = arriving_.find(name); found != arriving_.end())
    return found->second.push_back(std::move(wanted));
  const bool is_broken = broken_.contains(name);
  // If a file is wanted although its pack was kept, the cache has not held on to it.
  const bool whole = !is_broken && ContentsOf(*pack).is_worth_keeping && !kept_.contains(name) &&
                     arriving_.size() < most_whole_;
  if (whole) arriving_[name].push_back(wanted);
  lock.unlock();
  if (is_broken) return cache_.Read(object, range, wanted.sink);
  try {
    if (whole) return cache_.Read(*pack, {0, pack->size}, all_of_it);
  } catch (const std::exception& error) {
    return all_of_it->OnDone(UnavailableError(error.what()));  // Others may have joined it.
  }
  const ByteRange part{wanted.offset + range.begin, wanted.offset + range.end};
  cache_.Read(*pack, part, std::make_shared<Part>(*this, name, std::move(wanted)));
}

void PackReader::Fail(const Wanted& wanted, uint64_t pack, const Status& status) {
  if (status.code() == Code::kCancelled) return wanted.sink->OnDone(status);
  if (!status.transient()) {
    const Lock lock(mutex_);
    Remember(broken_, pack);
  }
  cache_.Read(wanted.object, wanted.range, wanted.sink);
}

}  // namespace feedfs
