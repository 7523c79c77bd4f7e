// What a mount serves: one tree at its root, and any number under .views.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/catalog.h"
#include "prefetch/prefetcher.h"

namespace feedfs {

inline constexpr std::string_view kViewsFolder = ".views";

// A catalog, and the way to its files' bytes.
struct Tree {
  const Catalog& catalog;
  Prefetcher& prefetcher;
  std::vector<Origin> origins;  // The catalog's, as this mount reaches them.
  std::string spelling;         // The SOURCE that gives the same tree; empty if it takes a recipe.
  std::string view_name;        // Empty for the root.

  // For messages. The root is ".".
  std::string PathInMount(const Entry& entry) const {
    const Result<std::string> inner = catalog.PathOf(entry);
    std::string path = view_name.empty() ? "" : std::string(kViewsFolder) + "/" + view_name;
    if (entry.id != kRootEntry) path += (path.empty() ? "" : "/") + (inner.ok() ? *inner : "an entry");
    return path.empty() ? "." : path;
  }
};

// Stores a score for each of a tree's files. Thread-safe; it may wait for the data directory's disk.
using ScoreSink = std::function<Status(const Tree& tree, const std::string& name,
                                       std::span<const Entry> files, std::span<const float> scores)>;

// Finds the views that belong under .views. Thread-safe; calls may wait for the data directory's disk.
class ViewResolver {
 public:
  virtual ~ViewResolver() = default;
  virtual Result<std::vector<std::string>> Names() = 0;
  // The tree lives as long as the resolver. kNotFound means that there is no such view.
  virtual Result<const Tree*> Find(const std::string& name) = 0;
  // Every tree that Find has returned.
  virtual std::vector<const Tree*> Opened() = 0;
};

}  // namespace feedfs
