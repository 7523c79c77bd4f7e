// The Fetcher's side of the disk cache: looking there, reading from it, and handing chunks over to be saved.
#include <algorithm>

#include "base/io_ring.h"
#include "cache/fetch/fetcher.h"

namespace feedfs {

Fetcher::Ranges Fetcher::ReadFromDisks(const Wanted& wanted, Ranges gaps) {
  cache_.ForEach([&](const std::shared_ptr<DiskCache>& disk) {
    // What was found and is gone may only have been moved.
    if (!ReadFromDisk(wanted, disk, gaps)) ReadFromDisk(wanted, disk, gaps);
    return !gaps.empty();
  });
  return gaps;
}

// Leaves in `gaps` what the disk has not given. Returns false if it has lost some of what it listed.
bool Fetcher::ReadFromDisk(const Wanted& wanted, const std::shared_ptr<DiskCache>& disk, Ranges& gaps) {
  bool intact = true;
  for (ByteRange rest : std::exchange(gaps, {})) {
    std::vector<Extent> extents = disk->Find(wanted.subject.id, rest);
    disk->MarkUsed(extents);
    for (Extent& extent : extents) {
      const ByteRange part = rest.Intersect(extent.range);
      if (part.empty()) continue;
      if (!ReadExtent(wanted, disk, std::move(extent), part)) {
        intact = false;
        continue;
      }
      if (part.begin > rest.begin) gaps.push_back({rest.begin, part.begin});
      rest.begin = part.end;
    }
    if (!rest.empty()) gaps.push_back(rest);
  }
  return intact;
}

// Returns true if the read has `part`, or will get it.
bool Fetcher::ReadExtent(const Wanted& wanted, const std::shared_ptr<DiskCache>& disk, Extent extent,
                         ByteRange part) {
  const ByteRange pieces = extent.PiecesAround(part);
  if (const std::optional<DiskRead> plan = disk->PlanRead(extent, part)) {
    Buffer buffer = buffers_.Allocate(plan->size);
    const std::span<char> space(buffer.get(), plan->size);
    const std::string_view bytes(space.data() + plan->skipped + (part.begin - pieces.begin), part.size());
    if (IoRing* ring = IoRing::Offered(); ring != nullptr && ring->has_room()) {
      auto finish = [this, disk, extent = std::move(extent), part, plan = *plan, buffer, bytes,
                     read = wanted.read, object = wanted.subject.object, around = wanted.around,
                     how = wanted.how](int error) {
        if (disk->Accept(extent, part, plan, buffer.get(), error)) {
          read->Add(part.begin, bytes, buffer);
          return Fulfil(*read);
        }
        Defer([=, this] { CollectAgain(object, part, around, how, read); });
      };
      ring->Read(*plan->file, plan->position, space, std::move(finish));
      wanted.read->Expect();
      return true;
    }
    const Status status = ReadAt(*plan->file, plan->position, space);
    if (disk->Accept(extent, part, *plan, buffer.get(),
                     status.ok() ? 0 : std::max(status.cause().second, 1))) {
      wanted.read->Add(part.begin, bytes, std::move(buffer));
      return true;
    }
  }
  Buffer buffer = buffers_.Allocate(pieces.size());
  if (!disk->Read(extent, pieces, {buffer.get(), pieces.size()})) return false;
  const std::string_view bytes(buffer.get() + (part.begin - pieces.begin), part.size());
  wanted.read->Add(part.begin, bytes, std::move(buffer));
  return true;
}

// For a part whose disk read has failed. No caller is left to catch anything.
void Fetcher::CollectAgain(const ObjectRef& object, ByteRange part, ByteRange around, const FetchOptions& how,
                           const std::shared_ptr<PendingRead>& read) {
  try {
    Collect(object, part, around, how, read);
  } catch (const std::exception& error) {
    read->Fail(IoError(error.what()));
    Fulfil(*read);
  }
}

// Starts the disk on what `extent` has of `range`. A small part is read into an idle chunk, which spares the
// kernel a copy in its page cache. A reader that comes before that does not wait for it.
void Fetcher::Preload(const std::shared_ptr<DiskCache>& disk, const Extent& extent, ByteRange range) {
  constexpr uint64_t kLargestPreload = 256 * kKiB;
  IoRing* ring = IoRing::Offered();
  if (ring == nullptr || range.size() > kLargestPreload) return disk->WillRead(extent, range);
  const ByteRange part = range.Intersect(extent.range);
  const std::optional<DiskRead> plan = ring->has_room() ? disk->PlanRead(extent, part) : std::nullopt;
  if (!plan) return;
  const Buffer buffer = buffers_.Allocate(plan->size);
  ring->Read(*plan->file, plan->position, {buffer.get(), plan->size}, [=, this](int error) {
    if (!disk->Accept(extent, part, *plan, buffer.get(), error)) return;
    ChunkTable& table = TableOf(extent.object);
    Lock lock(table.mutex);
    if (!table.Cover(extent.object, part).chunks.empty()) return;
    Chunk& chunk = *table.Add(extent.object, part);
    chunk.buffer = {buffer, buffer.get() + plan->skipped + (part.begin - extent.PiecesAround(part).begin)};
    chunk.read_ahead = true;
    chunk.state = Chunk::State::kSaved;
    table.Review(chunk);
    lock.unlock();
    ShedIdleChunks();
  });
}

Fetcher::Ranges Fetcher::MissingOnDisks(const ObjectId& id, Ranges gaps, Use use) {
  cache_.ForEach([&](const std::shared_ptr<DiskCache>& disk) {
    for (const ByteRange range : std::exchange(gaps, {})) {
      const std::vector<Extent> extents = disk->Find(id, range);
      if (use != Use::kNone) disk->MarkUsed(extents);
      if (use == Use::kSoon)
        std::ranges::for_each(extents, [&](const Extent& extent) { Preload(disk, extent, range); });
      std::ranges::copy(GapsBetween(extents, range), std::back_inserter(gaps));
    }
    return !gaps.empty();
  });
  return gaps;
}

uint64_t Fetcher::MissingBytes(const ObjectRef& object, ByteRange range, Use use) {
  uint64_t bytes = 0;
  for (const ByteRange gap : MissingOnDisks(Identify(object), {range}, use)) bytes += gap.size();
  return bytes;
}

void Fetcher::QueueForSaving(ChunkTable& table, const std::shared_ptr<Chunk>& chunk) {
  const bool is_for_fill = !chunk->observers.empty();
  const Status status = chunk->no_store && !is_for_fill ? NoSpaceError("it is not needed again")
                                                        : write_back_.Add(chunk, is_for_fill);
  if (!status.ok()) return Settle(table, *chunk, status);
  chunk->state = Chunk::State::kUnsaved;
  table.Review(*chunk);
}

void Fetcher::Settle(ChunkTable& table, Chunk& chunk, const Status& status) {
  chunk.state = status.ok() ? Chunk::State::kSaved : Chunk::State::kRefused;
  table.saved += status.ok() ? 1 : 0;
  for (const auto& observer : std::exchange(chunk.observers, {}))
    observer->OnSettled(chunk.range.size(), status);
  table.Review(chunk);
}

WriteBack::Listener Fetcher::WriteBackListener() {
  return {.on_settled =
              [this](Chunk& chunk, const Status& status) {
                ChunkTable& table = TableOf(chunk.object);
                const Lock lock(table.mutex);
                Settle(table, chunk, status);
              },
          .on_batch = [this] { scheduler_.Pump(); },
          .each_second = [this] { Tidy(); }};
}

}  // namespace feedfs
