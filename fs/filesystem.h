// What the FUSE operations share. Private to fs/.
#pragma once

#include <sys/stat.h>

#include <exception>
#include <functional>
#include <shared_mutex>
#include <vector>

#include "base/timers.h"
#include "fs/attribute_budget.h"
#include "fs/error_log.h"
#include "fs/fuse_api.h"
#include "fs/linger.h"
#include "fs/open_reads.h"
#include "fs/ownership.h"
#include "fs/scratch.h"
#include "fs/tree.h"

namespace feedfs {

// A snapshot never changes, so the kernel may keep names and attributes for as long as it likes.
inline constexpr double kForever = 1e9;

inline constexpr int kEntryBits = 44;
inline constexpr size_t kViewsSlot = (size_t{1} << (63 - kEntryBits)) - 1;
inline constexpr size_t kScratchSlot = kViewsSlot - 1;
inline constexpr fuse_ino_t kViewsInode = (fuse_ino_t{kViewsSlot} << kEntryBits) + FUSE_ROOT_ID;

// An entry of one of the mount's trees. Its node id holds both numbers and stays valid for the life of the
// mount, so nothing is kept for it and the kernel's lookups need no counting.
struct Node {
  size_t slot = 0;
  const Tree* tree = nullptr;  // Null for .views and for scratch files, which are in no tree.
  Entry entry;                 // Of a scratch file, only the id.

  Node With(const Entry& other) const { return {slot, tree, other}; }
  bool is_scratch() const { return slot == kScratchSlot; }
  // Unless the dataset has that name.
  bool HasViewsAt(std::string_view name) const {
    return slot == 0 && entry.id == kRootEntry && name == kViewsFolder;
  }
};

struct Filesystem {
  Result<Node> Find(fuse_ino_t inode) const;
  // Gives a tree its slot the first time. The first is the mount's root.
  size_t SlotOf(const Tree& tree);
  fuse_entry_param Describe(const Node& node) const;
  // Counts and logs the failure, and returns its errno.
  int Report(fuse_ino_t inode, const Status& failure);
  // Waits a moment at most, since the kernel may hold some until the present request is answered.
  void DropPages(fuse_ino_t inode, off_t offset, size_t size);

  mutable std::shared_mutex trees_mutex;
  std::vector<const Tree*> trees;  // By slot.
  ViewResolver* views = nullptr;
  ScoreSink store_scores;
  Ownership ownership;
  std::function<void()> on_serving;
  bool skip_opens = false;
  AttributeBudget attributes;
  ErrorLog errors;
  OpenReads reads;
  Linger linger;
  std::unique_ptr<Scratch> scratch;  // Null unless there is one.
  std::atomic<uint64_t> refused_changes = 0;
  fuse_session* session = nullptr;
  std::optional<Timers> notifier{std::in_place, "feedfs-notify"};
};

// What sets the inode numbers of a view apart from those of the same paths elsewhere in the mount.
uint64_t SerialOfView(std::string_view name);

// Runs an operation on the node `inode`. The operation either replies and returns ok, or returns a failure.
// No exception gets back into libfuse.
template <typename Operation>
// NOLINTNEXTLINE(bugprone-exception-escape): running out of memory while reporting ends the process.
void Serve(fuse_req_t request, fuse_ino_t inode, const Operation& operation) noexcept {
  auto& fs = *static_cast<Filesystem*>(fuse_req_userdata(request));
  Status status;
  try {
    const Result<Node> node = fs.Find(inode);
    status = node.ok() ? operation(fs, *node) : node.status();
  } catch (const std::exception& error) {
    status = {Code::kIo, error.what()};
  }
  if (!status.ok()) fuse_reply_err(request, fs.Report(inode, status));
}

void AddLookupOperations(fuse_lowlevel_ops& operations);
void AddReaddirOperations(fuse_lowlevel_ops& operations);
void AddIoctlOperation(fuse_lowlevel_ops& operations);
void AddReadOperations(fuse_lowlevel_ops& operations);
void AddScratchNameOperations(fuse_lowlevel_ops& operations);
void AddScratchContentOperations(fuse_lowlevel_ops& operations);

}  // namespace feedfs
