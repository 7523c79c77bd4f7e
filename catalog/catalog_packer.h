// Divides a catalog's small files into the packs of the shared cache. docs/formats.md has the rule.
//
// Machines must agree on them without a word, and a file that is added or changed must not move all later
// ones. So a hash of each file decides whether a run of packs begins there.
#pragma once

#include <bitset>
#include <map>

#include "catalog/catalog.h"

namespace feedfs {

// Thread-safe.
class CatalogPacker : public Packer {
 public:
  // A pack is worth keeping if it has at least `kept_from` files.
  CatalogPacker(std::weak_ptr<const Catalog> catalog, size_t kept_from)
      : catalog_(std::move(catalog)), kept_from_(kept_from) {}

  Pack PackOf(uint64_t number) const override;

 private:
  // No pack crosses a multiple of this many entries, so that none takes a look at more.
  static constexpr EntryId kStretch = 8192;
  using Beginnings = std::bitset<kStretch>;

  Result<Beginnings> BeginningsFrom(const Catalog& catalog, EntryId first) const;

  const std::weak_ptr<const Catalog> catalog_;
  const size_t kept_from_;
  mutable Mutex mutex_;
  mutable std::map<EntryId, Beginnings> stretches_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
