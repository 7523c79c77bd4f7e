#include "fs/open_folders.h"

#include <algorithm>

#include "base/text.h"

namespace feedfs {
namespace {

constexpr std::string_view kListingKeys = "listing/";

std::string KeyOfListing(uint64_t handle) { return fmt::format("{}{}", kListingKeys, handle); }

}  // namespace

OpenFolders::OpenFolders(Handover& handover) : handover_(handover) {
  for (const auto& [handle, item] : handover.TakeInherited(kListingKeys))
    folders_[handle].slot = ParseUnsigned(item.bytes);
}

void OpenFolders::Close(uint64_t handle) {
  const Lock lock(mutex_);
  if (const auto folder = folders_.extract(handle); folder && folder.mapped().slot)
    handover_.Erase(KeyOfListing(handle));
}

void OpenFolders::NoteListing(uint64_t handle, size_t slot) {
  const Lock lock(mutex_);
  if (std::exchange(folders_[handle].slot, slot) != slot)
    handover_.Put(KeyOfListing(handle), std::to_string(slot));
}

bool OpenFolders::IsListing(size_t slot) const {
  const Lock lock(mutex_);
  return std::ranges::any_of(folders_, [&](const auto& folder) { return folder.second.slot == slot; });
}

uint64_t OpenFolders::LastScratchPosition(uint64_t handle, uint64_t latest, bool begins) {
  const Lock lock(mutex_);
  uint64_t& last = folders_[handle].last_scratch_position;
  if (begins || last == 0) last = latest;
  return last;
}

std::shared_ptr<const OpenFolders::ViewNames> OpenFolders::ViewNamesOf(uint64_t handle) {
  const Lock lock(mutex_);
  return folders_[handle].view_names;
}

void OpenFolders::SetViewNames(uint64_t handle, std::shared_ptr<const ViewNames> names) {
  const Lock lock(mutex_);
  folders_[handle].view_names = std::move(names);
}

}  // namespace feedfs
