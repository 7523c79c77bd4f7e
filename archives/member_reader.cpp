#include "archives/member_reader.h"

#include "archives/archive_format.h"
#include "archives/codecs/snappy.h"
#include "archives/zip/zip_member.h"
#include "base/hash.h"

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

// A compressed one is all of an object that is unpacked.
bool IsLargeZipMember(const Location& file) {
  return file.step.in_zip || (file.object.derivation && UnpackingOf(file.object).step.in_zip &&
                              file.step.size == file.object.size);
}

ByteRange Shift(ByteRange range, uint64_t by) { return {range.begin + by, range.end + by}; }

}  // namespace

MemberReader::~MemberReader() {
  for (Shard& shard : shards_) {
    Lock lock(shard.mutex);
    shard.unzipped.wait(lock,
                        [&]() REQUIRES(shard.mutex) { return shard.wholes.size() == shard.held.size(); });
  }
}

void MemberReader::Read(const Location& file, ByteRange range, ByteRange around, ReadCallback done) {
  if (IsDecodedWhole(file.step)) return ReadWhole(file, range, std::move(done));
  if (IsLargeZipMember(file)) return ReadLarge(file, range, around, std::move(done));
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
  Shard& shard = shards_.For(key.low);
  Lock lock(shard.mutex);
  const auto [place, is_new] = shard.wholes.try_emplace(key);
  Whole& whole = place->second;
  whole.served += range.size();
  if (const std::shared_ptr<const std::string> bytes = whole.bytes) {
    whole.served >= bytes->size() ? Release(shard, place)
                                  : shard.held.splice(shard.held.end(), shard.held, whole.place);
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
    FinishWhole(key, file.step, IoError(error.what()), {});
  }
}

void MemberReader::FinishWhole(const Hash128& key, const Step& step, const Status& status,
                               std::string_view stored) {
  Status failure = status;
  std::shared_ptr<const std::string> bytes;
  try {
    Result<std::string> unzipped = !status.ok()  ? status
                                   : step.in_zip ? Unzip(step, stored)
                                                 : Unsnap(step, stored);
    failure = unzipped.status();
    if (unzipped.ok()) bytes = std::make_shared<const std::string>(*std::move(unzipped));
  } catch (const std::bad_alloc&) {
    failure = IoError("out of memory");
  }
  if (bytes) ReleaseOthers(key);
  Shard& shard = shards_.For(key.low);
  Lock lock(shard.mutex);
  const auto place = shard.wholes.find(key);
  // A read that threw may be answered later too.
  if (place == shard.wholes.end() || place->second.bytes) return;
  const auto waiting = std::exchange(place->second.waiting, {});
  if (bytes && place->second.served < step.size) {
    place->second.bytes = bytes;
    place->second.place = shard.held.insert(shard.held.end(), key);
    held_bytes_ += step.size;
  } else {
    shard.wholes.erase(place);
  }
  shard.unzipped.notify_all();
  lock.unlock();
  for (const auto& [range, done] : waiting) bytes ? Answer(done, *bytes, range) : done(failure, {});
}

// Makes room for `kept`. The shards take turns by chance, so one that is being read goes no sooner than
// others.
void MemberReader::ReleaseOthers(const Hash128& kept) {
  const auto is_full = [&] { return held_bytes_ > fetcher_.config().memory / 2; };
  for (size_t i = 1; i <= shards_.size() && is_full(); ++i) {
    Shard& shard = shards_.For(kept.low + i);
    const Lock lock(shard.mutex);
    while (is_full() && !shard.held.empty()) Release(shard, shard.wholes.find(shard.held.front()));
  }
}

void MemberReader::Release(Shard& shard, std::map<Hash128, Whole>::iterator whole) {
  held_bytes_ -= whole->second.bytes->size();
  shard.held.erase(whole->second.place);
  shard.wholes.erase(whole);
}

void MemberReader::ReadLarge(const Location& file, ByteRange range, ByteRange around, ReadCallback done) {
  auto serve = [this, object = file.object, range, around, done = std::move(done)](const Verdict& data) {
    data.ok() ? fetcher_.Read(object, Shift(range, *data), Shift(around, *data), done)
              : done(data.status(), {});
  };
  const Hash128 key = KeyOf(file);
  Shard& shard = shards_.For(key.low);
  Lock lock(shard.mutex);
  const auto [place, is_new] = shard.large.try_emplace(key);
  if (const std::optional<Verdict> verdict = place->second.verdict) {
    lock.unlock();
    return serve(*verdict);
  }
  place->second.waiting.emplace_back(std::move(serve));
  lock.unlock();
  try {
    if (is_new) checkers_.Submit([this, key, file] { FinishLarge(key, CheckLarge(file)); });
  } catch (const std::exception& error) {
    FinishLarge(key, IoError(error.what()));
  }
}

MemberReader::Verdict MemberReader::CheckLarge(const Location& file) try {
  const Step& step = file.step;
  std::string bytes;
  if (!step.in_zip) {
    // The unpacker gives the last byte only if the CRC is right. So once that is cached, this costs nothing.
    FEEDFS_TRY(
        ReadInto(bytes, fetcher_, file.object, {step.size - 1, step.size}, {.priority = Priority::kReader}));
    return 0;
  }
  fetcher_.Prefetch(file.object, file.Holding({0, kMiB}), {.priority = Priority::kReader});
  FEEDFS_ASSIGN(const uint64_t begin, FormatOf(step).Locate(fetcher_, file.object, step, Priority::kReader));
  const ByteRange data = Shift({0, step.size}, begin);
  ObjectStream stream(fetcher_, streams_, file.object, data, {.priority = Priority::kReader});
  stream.Expect(data.end);
  uint32_t crc = 0;
  for (uint64_t checked = 0; checked < step.size;) {
    FEEDFS_ASSIGN(const std::string_view block, stream.Next());
    crc = Crc32(crc, block);
    checked += block.size();
  }
  FEEDFS_TRY(CheckCrc(crc, step));
  return data.begin;
} catch (const std::exception& error) {
  return IoError(error.what());
}

void MemberReader::FinishLarge(const Hash128& key, const Verdict& verdict) {
  Shard& shard = shards_.For(key.low);
  Lock lock(shard.mutex);
  const auto place = shard.large.find(key);
  const auto waiting = std::exchange(place->second.waiting, {});
  place->second.verdict = verdict;
  // Any other failure may pass.
  if (!verdict.ok() && verdict.status().code() != Code::kBadArchive) shard.large.erase(place);
  lock.unlock();
  for (const auto& serve : waiting) serve(verdict);
}

}  // namespace feedfs
