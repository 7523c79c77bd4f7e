#include "catalog/catalog_packer.h"

#include <algorithm>

#include "base/path.h"
#include "base/units.h"

namespace feedfs {
namespace {

// A file counts for at least this, so a pack has at most 128.
constexpr uint64_t kLeastWeight = kPackSize / 128;
constexpr uint64_t kMeanRun = 4 * kPackSize;

bool IsPacked(const Entry& file) {
  return file.member.empty() && !file.is_inline && file.size > 0 && file.size <= kPackSize / 4;
}

}  // namespace

Result<CatalogPacker::Beginnings> CatalogPacker::BeginningsFrom(const Catalog& catalog, EntryId first) const {
  Lock lock(mutex_);
  if (const auto found = stretches_.find(first); found != stretches_.end()) return found->second;
  lock.unlock();
  Beginnings beginnings;
  uint64_t filled = kPackSize;
  const auto visit = [&](const Entry& file, std::string_view) {
    if (!IsPacked(file)) return true;
    // A view may show it under another name.
    const std::string_view name = file.key.empty() ? file.name : NameOf(file.key);
    const uint64_t weight = std::max(file.size, kLeastWeight);
    const bool begins = filled + weight > kPackSize ||
                        HashTo64(name, HashTo64(WithoutCommit(file.version))) % kMeanRun < weight;
    beginnings[file.id - first] = begins;
    filled = (begins ? 0 : filled) + weight;
    return true;
  };
  FEEDFS_TRY(catalog.ForEachFile(first, std::min(first + kStretch, catalog.root().end), visit));
  lock.lock();
  return stretches_[first] = beginnings;
}

Pack CatalogPacker::PackOf(uint64_t number) const {
  const std::shared_ptr<const Catalog> catalog = catalog_.lock();
  const Result<Entry> wanted = catalog ? catalog->Get(number) : Stopping();
  if (!wanted.ok() || !IsPacked(*wanted)) return {};
  const EntryId first = RoundDown(number, kStretch);
  const Result<Beginnings> beginnings = BeginningsFrom(*catalog, first);
  if (!beginnings.ok()) return {};
  EntryId begin = number;
  EntryId end = number + 1;
  while (!(*beginnings)[begin - first]) --begin;
  while (end < std::min(first + kStretch, catalog->root().end) && !(*beginnings)[end - first]) ++end;

  Pack pack;
  const Status listed = catalog->ForEachFile(begin, end, [&](const Entry& file, std::string_view path) {
    if (IsPacked(file)) pack.members.push_back(catalog->ObjectOf(file, path));
    return true;
  });
  pack.is_worth_keeping = pack.members.size() >= kept_from_;
  return listed.ok() ? pack : Pack();
}

}  // namespace feedfs
