// What the FUSE operations share. Private to fs/.
#pragma once

#include <exception>

#include "base/io_ring.h"
#include "dataset/dataset.h"
#include "fs/attribute_budget.h"
#include "fs/busy_poll.h"
#include "fs/connection.h"
#include "fs/error_log.h"
#include "fs/inflight_reads.h"
#include "fs/name_cache.h"
#include "fs/open_folders.h"
#include "fs/ownership.h"
#include "fs/page_cache.h"
#include "fs/scratch/scratch.h"

namespace feedfs {

// A snapshot never changes, so the kernel may keep names and attributes for as long as it likes.
inline constexpr double kForever = 1e9;

inline constexpr int kEntryBits = 44;
inline constexpr size_t kViewsSlot = (size_t{1} << (63 - kEntryBits)) - 1;
inline constexpr size_t kScratchSlot = kViewsSlot - 1;
inline constexpr fuse_ino_t kViewsInode = (fuse_ino_t{kViewsSlot} << kEntryBits) + FUSE_ROOT_ID;

static_assert(kMostSlots < kScratchSlot);

inline size_t SlotOf(fuse_ino_t inode) { return (inode - FUSE_ROOT_ID) >> kEntryBits; }
inline fuse_ino_t InodeOf(size_t slot, EntryId entry) {
  return (uint64_t{slot} << kEntryBits) + entry + FUSE_ROOT_ID;
}
inline EntryId EntryOf(fuse_ino_t inode) {
  return (inode - FUSE_ROOT_ID) & ((uint64_t{1} << kEntryBits) - 1);
}

// An entry of one of the mount's trees. Its node id holds both numbers, so nothing is kept for it, and no
// lookup is counted. The mount's root is the exception: its id leads to whichever snapshot is the current
// one.
struct Node {
  size_t slot = 0;
  std::shared_ptr<Tree> tree;  // Null for .views and for scratch files, which are in no tree.
  Entry entry;                 // Of a scratch file, only the id.

  Node With(const Entry& other) const { return {slot, tree, other}; }
  bool is_scratch() const { return slot == kScratchSlot; }
  // Unless the dataset has that name.
  bool HasViewsAt(std::string_view name) const {
    return tree != nullptr && tree->view_name.empty() && entry.id == kRootEntry && name == kViewsFolder;
  }
};

struct Filesystem {
  Result<Node> Find(fuse_ino_t inode) const;
  Result<Node> Find(size_t slot, EntryId entry) const;
  fuse_entry_param Describe(const Node& node) const;
  // For a name that is in no catalog. Two versions of a folder share their scratch files, and the kernel does
  // not know that.
  double OtherNamesTimeout() const { return scratch && dataset->views().has_retired() ? 0 : kForever; }
  // Counts and logs the failure, and returns its errno.
  int Report(fuse_ino_t inode, const Status& failure);

  Dataset* dataset = nullptr;
  Ownership ownership;
  std::string control_address;  // For those who cannot tell it from the mount table.
  bool is_read_only = false;    // As far as is known, the kernel refuses all writes.
  bool may_skip_opens = false;
  std::atomic<bool> skip_opens = false;
  bool report_opens = false;  // To the prefetchers.
  bool allows_others = false;
  unsigned max_read = 0;  // The option, if it was given.
  AttributeBudget attributes;
  ErrorLog errors;
  std::unique_ptr<Journal> journal;
  InflightReads reads;
  std::unique_ptr<OpenFolders> folders;
  NameCache names;
  BusyPoll busy_poll;
  // Shared with the prefetchers, which outlive the session.
  const std::shared_ptr<PageCache> page_cache = std::make_shared<PageCache>();
  std::unique_ptr<Scratch> scratch;  // Null unless there is one.
  std::atomic<uint64_t> refused_changes = 0;
};

// What sets the inode numbers of a view apart from those of the same paths elsewhere in the mount.
uint64_t InodeNumberOfView(std::string_view name);

// Runs an operation on the node `inode`. The operation either replies and returns ok, or returns a failure.
// No exception gets back into libfuse.
template <typename Operation>
// NOLINTNEXTLINE(bugprone-exception-escape): running out of memory while reporting ends the process.
void Serve(fuse_req_t request, fuse_ino_t inode, const Operation& operation) noexcept {
  auto& fs = *static_cast<Filesystem*>(fuse_req_userdata(request));
  Status status;
  try {
    const Result<Node> node = fs.Find(inode);
    // Scratch files and .views may keep this thread for long, and its reads must not wait for that.
    if (IoRing* ring = IoRing::Offered(); ring != nullptr && node.ok() && node->tree == nullptr)
      ring->Drain();
    status = node.ok() ? operation(fs, *node) : node.status();
  } catch (const std::exception& error) {
    status = IoError(error.what());
  }
  if (!status.ok()) fuse_reply_err(request, fs.Report(inode, status));
}

void AddLookupOperations(fuse_lowlevel_ops& operations);
void AddReaddirOperations(fuse_lowlevel_ops& operations);
void AddIoctlOperation(fuse_lowlevel_ops& operations);
void AddReadOperations(fuse_lowlevel_ops& operations);
void AddRefusalsOfChanges(fuse_lowlevel_ops& operations);
void AddScratchNameOperations(fuse_lowlevel_ops& operations);
void AddScratchContentOperations(fuse_lowlevel_ops& operations);

}  // namespace feedfs
