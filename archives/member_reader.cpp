#include "archives/member_reader.h"

#include "archives/crc.h"
#include "archives/zip_member.h"

namespace feedfs {
namespace {

// Unzipping more than this would hold up the thread that downloads.
constexpr uint64_t kQuickToUnzip = 64 * kKiB;

Hash128 KeyOf(const Location& file) {
  Encoder key;
  key.Varint(file.object.source).String(file.object.key).String(file.object.version);
  file.step.EncodeTo(key);
  return HashTo128(key.bytes());
}

std::string Join(std::span<const std::string_view> parts) {
  std::string bytes;
  for (const std::string_view part : parts) bytes += part;
  return bytes;
}

void Answer(const ReadCallback& done, std::string_view bytes, ByteRange range) {
  const std::string_view part = bytes.substr(range.begin, range.size());
  done({}, {&part, 1});
}

ByteRange Shift(ByteRange range, uint64_t by) { return {range.begin + by, range.end + by}; }

}  // namespace

struct MemberReader::Large {
  // Returns the failure that the member has shown, if any.
  Status Check(const Step& step, uint64_t offset, std::span<const std::string_view> parts) {
    const std::lock_guard lock(mutex);
    for (const std::string_view part : parts) crc.Add(std::exchange(offset, offset + part.size()), part);
    return CheckCrc(crc.Of(step.size).value_or(step.crc), step);
  }

  std::atomic<uint64_t> data_offset = 0;  // 0 until its header has been read.
  std::mutex mutex;                       // Guards crc.
  ScatteredCrc crc;
};

void MemberReader::Read(const Location& file, ByteRange range, ByteRange around, ReadCallback done) {
  if (IsUnzippedWhole(file.step)) return ReadWhole(file, range, std::move(done));
  if (file.step.in_zip) return ReadLarge(file, range, around, std::move(done));
  fetcher_.Read(file.object, file.Holding(range), file.Holding(around), std::move(done));
}

Result<std::string> MemberReader::Read(const Location& file, ByteRange range) {
  if (range.empty()) return std::string();
  std::string bytes;
  FEEDFS_TRY(AwaitBytes(bytes, [&](ReadCallback done) { Read(file, range, range, std::move(done)); }));
  return bytes;
}

void MemberReader::ReadWhole(const Location& file, ByteRange range, ReadCallback done) {
  const Hash128 key = KeyOf(file);
  std::unique_lock lock(mutex_);
  const auto [place, is_new] = wholes_.try_emplace(key);
  Whole& whole = place->second;
  whole.served += range.size();
  if (const std::shared_ptr<const std::string> bytes = whole.bytes) {
    whole.served >= bytes->size() ? Release(place) : held_.splice(held_.end(), held_, whole.place);
    lock.unlock();
    return Answer(done, *bytes, range);
  }
  whole.waiting.emplace_back(range, std::move(done));
  lock.unlock();
  if (!is_new) return;
  const auto unzip = [this, key, step = file.step, caller = std::this_thread::get_id()](
                         const Status& status, std::span<const std::string_view> parts) {
    if (step.size > kQuickToUnzip && std::this_thread::get_id() != caller) {
      fetcher_.Defer(
          [this, key, step, status, stored = Join(parts)] { FinishWhole(key, step, status, stored); });
    } else {
      parts.size() == 1 ? FinishWhole(key, step, status, parts[0])
                        : FinishWhole(key, step, status, Join(parts));
    }
  };
  try {
    fetcher_.Read(file.object, file.Holding(), file.Holding(), unzip);
  } catch (const std::exception& error) {
    FinishWhole(key, file.step, {Code::kIo, error.what()}, {});
  }
}

void MemberReader::FinishWhole(const Hash128& key, const Step& step, const Status& status,
                               std::string_view stored) {
  Status failure = status;
  std::shared_ptr<const std::string> bytes;
  try {
    Result<std::string> unzipped = status.ok() ? Unzip(step, stored) : status;
    failure = unzipped.status();
    if (unzipped.ok()) bytes = std::make_shared<const std::string>(*std::move(unzipped));
  } catch (const std::bad_alloc&) {
    failure = {Code::kIo, "out of memory"};
  }
  std::unique_lock lock(mutex_);
  const auto place = wholes_.find(key);
  // A read that threw may be answered later too.
  if (place == wholes_.end() || place->second.bytes) return;
  const auto waiting = std::exchange(place->second.waiting, {});
  if (bytes && place->second.served < step.size) {
    place->second.bytes = bytes;
    place->second.place = held_.insert(held_.end(), key);
    held_bytes_ += step.size;
    while (held_bytes_ > fetcher_.options().memory / 2) Release(wholes_.find(held_.front()));
  } else {
    wholes_.erase(place);
  }
  lock.unlock();
  for (const auto& [range, done] : waiting) bytes ? Answer(done, *bytes, range) : done(failure, {});
}

void MemberReader::Release(std::map<Hash128, Whole>::iterator whole) {
  held_bytes_ -= whole->second.bytes->size();
  held_.erase(whole->second.place);
  wholes_.erase(whole);
}

void MemberReader::ReadLarge(const Location& file, ByteRange range, ByteRange around, ReadCallback done) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Large>& known = large_[KeyOf(file)];
  if (!known) known = std::make_shared<Large>();
  const std::shared_ptr<Large> large = known;
  lock.unlock();

  if (const uint64_t data = large->data_offset; data != 0) {
    return fetcher_.Read(file.object, Shift(range, data), Shift(around, data),
                         [large, step = file.step, range, done = std::move(done)](
                             const Status& status, std::span<const std::string_view> parts) {
                           const Status checked =
                               status.ok() ? large->Check(step, range.begin, parts) : status;
                           done(checked, checked.ok() ? parts : parts.first(0));
                         });
  }
  const auto go_on = [=, this, done = std::move(done)](const Status& status,
                                                       std::span<const std::string_view> parts) {
    const Result<uint64_t> header = status.ok() ? SizeOfLocalHeader(Join(parts), file.step) : status;
    if (!header.ok()) return done(header.status(), {});
    large->data_offset = file.step.offset + *header;
    fetcher_.Defer([=, this] { ReadLarge(file, range, around, done); });
  };
  fetcher_.Prefetch(file.object, file.Holding(around), {.priority = Priority::kReader});
  fetcher_.Gather(file.object, Shift({0, kLocalHeaderSize}, file.step.offset),
                  {.priority = Priority::kReader}, go_on);
}

}  // namespace feedfs
