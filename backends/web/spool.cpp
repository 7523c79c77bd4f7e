#include "backends/web/spool.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "base/hash.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr uint64_t kSlotSize = 256 * kKiB;
constexpr uint64_t kRoomInMemory = kGiB;
constexpr uint64_t kReserve = 256 * kMiB;

Status NoRoom(const std::string& cause) {
  return NoSpaceError("it has to be downloaded whole, and cannot be stored (" + cause +
                      "); give a larger disk with --cache-dir");
}

}  // namespace

Spool::Copy::~Copy() {
  for (const uint64_t slot : slots_)
    fallocate(spool_.file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(slot),
              kSlotSize);
  spool_.bytes_ -= size_;
  const Lock lock(spool_.mutex_);
  spool_.free_slots_.insert(spool_.free_slots_.end(), slots_.begin(), slots_.end());
}

Status Spool::Copy::Extend(uint64_t offset, std::string_view bytes) {
  const Lock lock(mutex_);
  bytes.remove_prefix(std::min<uint64_t>(bytes.size(), size_ - offset));
  while (!bytes.empty()) {
    if (size_ == slots_.size() * kSlotSize) {
      FEEDFS_ASSIGN(const uint64_t slot, spool_.TakeSlot());
      slots_.push_back(slot);
    }
    const std::string_view part = bytes.substr(0, kSlotSize - size_ % kSlotSize);
    if (const Status written = WriteAt(spool_.file_, slots_.back() + size_ % kSlotSize, part); !written.ok())
      return NoRoom(written.message());
    size_ += part.size();
    spool_.bytes_ += part.size();
    bytes.remove_prefix(part.size());
  }
  return {};
}

Status Spool::Copy::Read(uint64_t offset, std::span<char> buffer) {
  while (!buffer.empty()) {
    const size_t size = std::min(buffer.size(), kSlotSize - offset % kSlotSize);
    Lock lock(mutex_);
    const uint64_t slot = slots_.at(offset / kSlotSize);
    lock.unlock();
    FEEDFS_TRY(ReadAt(spool_.file_, slot + offset % kSlotSize, buffer.first(size)));
    offset += size;
    buffer = buffer.subspan(size);
  }
  return {};
}

Result<std::string> Spool::Copy::Fingerprint() {
  constexpr uint64_t kStep = kMiB;
  std::string hashes;
  std::string buffer;
  for (uint64_t offset = 0; offset < size_; offset += kStep) {
    buffer.resize(std::min(kStep, size_ - offset));
    FEEDFS_TRY(Read(offset, buffer));
    hashes += HashTo128(buffer).ToHex();
  }
  return HashTo128(hashes).ToHex();
}

uint64_t Spool::FreeBytes() const {
  struct statvfs disk {};
  if (directory_.empty() || fstatvfs(file_.get(), &disk) != 0) return Excess(kRoomInMemory, bytes_);
  return Excess(disk.f_bavail * disk.f_frsize, std::min(kReserve, disk.f_blocks * disk.f_frsize / 20));
}

Result<uint64_t> Spool::TakeSlot() {
  Lock lock(mutex_);
  if (!file_.valid()) {
    if (!directory_.empty()) (void)MakeDirectories(directory_);
    Result<Fd> file = OpenScratchFile(directory_);
    if (!file.ok()) return NoRoom(file.status().message());
    file_ = *std::move(file);
  }
  // One that is being written stays: letting it go would free nothing.
  for (auto oldest = kept_.begin(); oldest != kept_.end() && bytes_ > FreeBytes();) {
    if (oldest->second.use_count() > 1) {
      ++oldest;
      continue;
    }
    const std::string id = oldest->first;
    lock.unlock();
    Drop(id);
    lock.lock();
    oldest = kept_.begin();
  }
  if (FreeBytes() < kSlotSize) return NoRoom("there is no room");
  if (free_slots_.empty()) return std::exchange(end_, end_ + kSlotSize);
  const uint64_t slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

void Spool::Keep(const std::string& id, std::shared_ptr<Copy> copy) {
  const Lock lock(mutex_);
  if (!places_.contains(id)) places_[id] = kept_.emplace(kept_.end(), id, nullptr);
  // The one that it replaces goes with the argument.
  places_[id]->second.swap(copy);
}

std::shared_ptr<Spool::Copy> Spool::Find(const std::string& id) {
  const Lock lock(mutex_);
  const auto place = places_.find(id);
  if (place == places_.end()) return nullptr;
  kept_.splice(kept_.end(), kept_, place->second);
  return place->second->second;
}

void Spool::Drop(const std::string& id) {
  Kept dropped;
  const Lock lock(mutex_);
  if (const auto place = places_.extract(id)) dropped.splice(dropped.end(), kept_, place.mapped());
}

}  // namespace feedfs
