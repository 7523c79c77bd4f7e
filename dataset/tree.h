// What a mount serves: one tree at its root, and any number under .views.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/catalog.h"
#include "prefetch/prefetcher.h"

namespace feedfs {

inline constexpr std::string_view kViewsFolder = ".views";
// The root's slot is 0, and views have those from 1 to this.
inline constexpr size_t kMostViewSlots = 500'000;

// A catalog, and the way to its files' bytes.
struct Tree {
  const Catalog& catalog;
  Prefetcher& prefetcher;
  std::vector<Origin> origins;  // The catalog's, as this mount reaches them.
  std::string uri;              // The SOURCE that gives the same tree; empty if it takes a recipe.
  std::string view_name;        // Empty for the root.
  // A job has told it of an order, a working set or scores.
  mutable std::atomic<bool> has_hints = false;
  mutable std::atomic<bool> has_been_read = false;

  // For messages. The root is ".".
  std::string PathInMount(const Entry& entry) const {
    const Result<std::string> inner = catalog.PathOf(entry);
    std::string path = view_name.empty() ? "" : std::string(kViewsFolder) + "/" + view_name;
    if (entry.id != kRootEntry) path += (path.empty() ? "" : "/") + (inner.ok() ? *inner : "an entry");
    return path.empty() ? "." : path;
  }
};

// For the mount's root, which outlives every request.
inline std::shared_ptr<const Tree> Unowned(const Tree& tree) { return {std::shared_ptr<void>(), &tree}; }

// Stores a score for each of a tree's files. Thread-safe; it may wait for the data directory's disk.
using ScoreSink = std::function<Status(const Tree& tree, const std::string& name,
                                       std::span<const Entry> files, std::span<const float> scores)>;

// Finds the views that belong under .views. Thread-safe; calls may wait for the data directory's disk.
class ViewResolver {
 public:
  virtual ~ViewResolver() = default;
  virtual Result<std::vector<std::string>> Names() = 0;
  // The slot of the view that has this name now. It stays that view's until each Find has been forgotten.
  // kNotFound means that there is no such view.
  virtual Result<size_t> Find(const std::string& name) = 0;
  virtual void Forget(size_t slot, uint64_t finds) = 0;
  // The result is to be held for one request, until that is answered.
  virtual Result<std::shared_ptr<const Tree>> Open(size_t slot) = 0;
  // The view of this name may have been removed or replaced.
  virtual void NoteChange(const std::string& name) = 0;
  // The views that are in use.
  virtual std::vector<std::shared_ptr<const Tree>> Opened() = 0;

  Result<std::shared_ptr<const Tree>> OpenByName(const std::string& name) {
    FEEDFS_ASSIGN(const size_t slot, Find(name));
    Result<std::shared_ptr<const Tree>> tree = Open(slot);
    Forget(slot, 1);
    return tree;
  }
};

}  // namespace feedfs
