#include "cache/disk/cache_index.h"

#include <algorithm>

#include "base/coding.h"
#include "base/limits.h"

namespace feedfs {
namespace {

// Enough for several hundred million extents, unless address space is short.
uint64_t MaxIndexSize() { return std::min(64 * kGiB, RoundDown(UsableAddressSpace() / 8, kMiB)); }

std::string SegmentKey(SegmentId id) { return Encoder().Fixed64(id).bytes(); }

Segment DecodeSegment(SegmentId id, std::string_view value) {
  Decoder fields(value);
  Segment segment{.id = id};
  segment.bytes = fields.Fixed64();
  segment.last_used = static_cast<WallTime>(fields.Fixed64());
  segment.owner = {fields.Fixed64(), std::string(fields.String())};
  return segment;
}

}  // namespace

Result<CacheIndex> CacheIndex::Open(const std::string& path) {
  CacheIndex index;
  FEEDFS_ASSIGN(index.env_, lmdb::Env::Open(path, lmdb::Env::Mode::kShared, MaxIndexSize()));
  index.env_.ReapReaders();
  lmdb::Txn txn(index.env_, lmdb::Txn::Mode::kWrite);
  index.extents_ = txn.OpenTable("extents");
  index.segments_ = txn.OpenTable("segments");
  index.numbers_ = txn.OpenTable("numbers");
  FEEDFS_TRY(txn.Commit());
  return index;
}

std::vector<Extent> CacheIndex::Txn::Overlapping(const ObjectId& object, ByteRange range) {
  std::vector<Extent> extents;
  lmdb::Cursor cursor(txn_, index_.extents_);
  // Since none contains another, extents in the order of their ends are in the order of their beginnings.
  for (bool found = cursor.Seek(Extent::KeyFor(object, range.begin + 1)); found; found = cursor.Next()) {
    std::optional<Extent> extent = Extent::Decode(cursor.key(), cursor.value());
    if (!extent || extent->object != object || extent->range.begin >= range.end) break;
    extents.push_back(*std::move(extent));
  }
  return extents;
}

bool CacheIndex::Txn::HasSegment(SegmentId id) {
  return txn_.Get(index_.segments_, SegmentKey(id)).has_value();
}

std::vector<Extent> CacheIndex::Txn::Find(const ObjectId& object, ByteRange range) {
  std::vector<Extent> extents = Overlapping(object, range);
  std::erase_if(extents, [&](const Extent& extent) { return !HasSegment(extent.segment); });
  return extents;
}

std::vector<Extent> CacheIndex::Txn::ExtentsAfter(const std::string& key, size_t count) {
  std::vector<Extent> extents;
  lmdb::Cursor cursor(txn_, index_.extents_);
  for (bool found = cursor.Seek(key + '\0'); found && extents.size() < count; found = cursor.Next()) {
    std::optional<Extent> extent = Extent::Decode(cursor.key(), cursor.value());
    if (extent && HasSegment(extent->segment)) extents.push_back(*std::move(extent));
  }
  return extents;
}

void CacheIndex::Txn::Add(const Extent& extent) {
  for (const Extent& old : Overlapping(extent.object, extent.range)) {
    if (extent.range.Contains(old.range) || !HasSegment(old.segment)) {
      txn_.Erase(index_.extents_, old.Key());
    } else if (old.range.Contains(extent.range)) {
      return;
    }
  }
  txn_.Put(index_.extents_, extent.Key(), extent.Value());
}

void CacheIndex::Txn::Remove(const Extent& extent) {
  const std::string key = extent.Key();
  if (txn_.Get(index_.extents_, key) == extent.Value()) txn_.Erase(index_.extents_, key);
}

std::vector<Segment> CacheIndex::Txn::Segments() {
  std::vector<Segment> segments;
  lmdb::Cursor cursor(txn_, index_.segments_);
  for (bool found = cursor.First(); found; found = cursor.Next())
    segments.push_back(DecodeSegment(Decoder(cursor.key()).Fixed64(), cursor.value()));
  return segments;
}

std::optional<Segment> CacheIndex::Txn::GetSegment(SegmentId id) {
  const std::optional<std::string_view> value = txn_.Get(index_.segments_, SegmentKey(id));
  if (!value) return std::nullopt;
  return DecodeSegment(id, *value);
}

void CacheIndex::Txn::PutSegment(const Segment& segment) {
  const uint64_t before = GetSegment(segment.id).value_or(Segment()).bytes;
  if (segment.bytes != before) PutNumber("segment bytes", Excess(SegmentBytes() + segment.bytes, before));
  Encoder fields;
  fields.Fixed64(segment.bytes)
      .Fixed64(segment.last_used)
      .Fixed64(segment.owner.id)
      .String(segment.owner.name);
  txn_.Put(index_.segments_, SegmentKey(segment.id), fields.bytes());
}

void CacheIndex::Txn::RemoveSegment(SegmentId id) {
  PutNumber("segment bytes", Excess(SegmentBytes(), GetSegment(id).value_or(Segment()).bytes));
  txn_.Erase(index_.segments_, SegmentKey(id));
}

uint64_t CacheIndex::Txn::GetNumber(std::string_view name) {
  return Decoder(txn_.Get(index_.numbers_, name).value_or("")).Fixed64();
}

void CacheIndex::Txn::PutNumber(std::string_view name, uint64_t value) {
  txn_.Put(index_.numbers_, name, Encoder().Fixed64(value).bytes());
}

}  // namespace feedfs
