#include "archives/object_stream.h"

#include <bit>

#include "base/hash.h"

namespace feedfs {
namespace {

constexpr uint64_t kShortestWindow = 64 * kKiB;
constexpr uint64_t kFirstWindow = kMiB;
constexpr uint64_t kWindowPerByteRead = 4;
constexpr uint64_t kRequestsPerWindow = 32;
constexpr uint64_t kLargestRequest = 8 * kMiB;

}  // namespace

Status ReadInto(std::string& bytes, Fetcher& fetcher, const ObjectRef& object, ByteRange range,
                const FetchOptions& how) {
  bytes.clear();
  if (range.empty()) return {};
  bytes.reserve(range.size());
  return AwaitBytes(bytes, [&](ReadCallback done) { fetcher.Gather(object, range, how, std::move(done)); });
}

ObjectStream::ObjectStream(Fetcher& fetcher, StreamCount& streams, ObjectRef object, ByteRange range,
                           Options options)
    : fetcher_(fetcher),
      streams_(streams),
      object_(std::move(object)),
      range_(range),
      options_(options),
      position_(range.begin),
      requested_to_(range.begin),
      run_(kFirstWindow / kWindowPerByteRead) {}

void ObjectStream::Rest() {
  if (std::exchange(counted_, false)) --streams_;
}

void ObjectStream::ReadAhead() {
  if (!std::exchange(counted_, true)) ++streams_;
  const uint64_t share = std::max(kMiB, fetcher_.config().memory / 2 / streams_);
  const uint64_t wanted = expected_end_ ? Excess(*expected_end_, position_) : kWindowPerByteRead * run_;
  const uint64_t window = wanted == 0 ? kShortestWindow : std::min(wanted, share);
  const uint64_t request = std::clamp(std::bit_floor(window / kRequestsPerWindow), kMiB, kLargestRequest);
  uint64_t end = std::min(range_.end, position_ + window);
  // Moving in whole requests keeps them large.
  if (window >= request && end != range_.end && end != expected_end_) end = RoundDown(end, request);
  if (end <= requested_to_) return;
  fetcher_.Prefetch(object_, {requested_to_, end},
                    {.priority = Priority::kReadAhead, .request_size = request, .no_store = !options_.keep});
  requested_to_ = end;
}

Result<std::string_view> ObjectStream::Next() {
  if (position_ >= range_.end) {
    if (options_.crc && crc_ != options_.crc) return DamagedAt(0, "it fails the CRC that its zip has for it");
    return std::string_view();
  }
  ReadAhead();
  const ByteRange block{position_, std::min(requested_to_, RoundUp(position_ + 1, kMiB))};
  FEEDFS_TRY(ReadInto(block_, fetcher_, object_, block,
                      {.priority = options_.priority, .no_store = !options_.keep}));
  position_ = block.end;
  run_ += block.size();
  if (options_.crc) crc_ = Crc32(crc_, block_);
  return std::string_view(block_);
}

bool ObjectStream::Skip(uint64_t count) {
  if (options_.crc || count < options_.shortest_skip || count > range_.end - position_) return false;
  position_ += count;
  run_ = 0;
  requested_to_ = std::max(requested_to_, position_);
  return true;
}

}  // namespace feedfs
