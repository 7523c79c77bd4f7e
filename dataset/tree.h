// What a mount serves: one tree at its root, and any number under .views.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/catalog_packer.h"
#include "dataset/file_reader.h"

namespace feedfs {

inline constexpr std::string_view kViewsFolder = ".views";
// Each tree has a slot, which is part of its node ids. The first root's is 0, and the others have those from
// 1 to this.
inline constexpr size_t kMostSlots = 500'000;

inline Result<size_t> FreeSlotAfter(size_t slot, const std::function<bool(size_t)>& is_taken) {
  for (size_t tried = 0; tried < kMostSlots; ++tried) {
    slot = slot % kMostSlots + 1;
    if (!is_taken(slot)) return slot;
  }
  return IoError("too many views are in use; mount again");
}

// A catalog, and where it came from.
struct LoadedTree {
  std::shared_ptr<Catalog> catalog;
  std::vector<Origin> origins;  // The catalog's, as they are reached from here.
  std::string uri;              // The SOURCE that gives the same tree; empty if it takes a recipe.
};

// A catalog, and the way to its files' bytes. Thread-safe.
struct Tree {
  Tree(LoadedTree from, std::string name, Fetcher& fetcher, ClusterNode node)
      : loaded(std::move(from)),
        catalog(*loaded.catalog),
        view_name(std::move(name)),
        prefetcher(catalog, fetcher, node),
        reader(catalog, fetcher, prefetcher) {
    if (!fetcher.config().packs) return;
    // It wants one file in node.count in each epoch.
    const size_t kept_from = prefetcher.auto_filler().SnapshotFits() ? size_t{2} * node.count : SIZE_MAX;
    loaded.catalog->SetPacker(std::make_shared<CatalogPacker>(loaded.catalog, kept_from));
  }

  const LoadedTree loaded;
  const Catalog& catalog;
  const std::string view_name;  // Empty for the root, and for an earlier one.
  Prefetcher prefetcher;
  FileReader reader;
  // A job has told it of an order, a working set or scores.
  std::atomic<bool> has_hints = false;
  std::atomic<bool> has_been_read = false;

  // For messages. The root is ".".
  std::string PathInMount(const Entry& entry) const {
    const Result<std::string> inner = catalog.PathOf(entry);
    std::string path = view_name.empty() ? "" : std::string(kViewsFolder) + "/" + view_name;
    if (entry.id != kRootEntry) path += (path.empty() ? "" : "/") + (inner.ok() ? *inner : "an entry");
    return path.empty() ? "." : path;
  }
};

}  // namespace feedfs
