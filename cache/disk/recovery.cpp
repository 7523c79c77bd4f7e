#include "cache/disk/recovery.h"

#include <fcntl.h>
#include <unistd.h>

#include <set>

#include "base/process.h"

namespace feedfs {
namespace {

// Large transactions copy fewer pages, but hold what they change in memory.
constexpr size_t kExtentsPerTransaction = 20'000;

std::string SealPath(const std::string& index_path) { return index_path + "-seal"; }

Result<std::string> HashFile(const std::string& path) {
  FEEDFS_ASSIGN(const Fd file, OpenFile(path, O_RDONLY));
  FEEDFS_ASSIGN(const Mapping mapping, Mapping::Of(file));
  return HashTo128(mapping.bytes()).ToHex();
}

void WriteSeal(const std::string& index_path, std::string_view text) {
  // A failure only means that the next user rebuilds.
  unlink(SealPath(index_path).c_str());
  const Result<Fd> seal = OpenFile(SealPath(index_path), O_WRONLY | O_CREAT);
  if (seal.ok()) (void)WriteAt(*seal, 0, text);
}

// Removes the files that the index does not know, and forgets the segments that have no file.
Status MatchIndexToFiles(const CacheIndex& index, SegmentFiles& files) {
  CacheIndex::Txn txn = index.Write();
  std::set<SegmentId> kept;
  for (const Segment& segment : txn.Segments()) {
    if (files.HasData(segment.id)) {
      kept.insert(segment.id);
    } else {
      txn.RemoveSegment(segment.id);
    }
  }
  FEEDFS_TRY(txn.Commit());
  for (const SegmentId id : files.List()) {
    if (!kept.contains(id)) files.Remove(id);
  }
  return {};
}

}  // namespace

Result<CacheIndex> RecoverIndex(const std::string& index_path, SegmentFiles& files, TimePoint deadline) {
  const Result<std::string> seal = ReadFile(SealPath(index_path), kKiB);
  if (!seal.ok() || seal->empty() || !HasContents(index_path))
    return RebuildIndex(index_path, files, deadline);
  const bool was_in_use = *seal == BootId();
  if (!was_in_use) {
    const Result<std::string> hash = HashFile(index_path);
    if (!hash.ok() || *hash != *seal) return RebuildIndex(index_path, files, deadline);
    WriteSeal(index_path, BootId());
  }
  unlink((index_path + "-lock").c_str());
  Result<CacheIndex> index = CacheIndex::Open(index_path);
  if (index.status().code() == Code::kCorrupt) return RebuildIndex(index_path, files, deadline);
  if (index.ok() && !was_in_use) FEEDFS_TRY(MatchIndexToFiles(*index, files));
  return index;
}

Result<CacheIndex> RebuildIndex(const std::string& index_path, SegmentFiles& files, TimePoint deadline) {
  RemoveIndex(index_path);
  FEEDFS_ASSIGN(CacheIndex index, CacheIndex::Open(index_path));
  const std::vector<SegmentId> ids = files.List();
  for (auto id = ids.begin(); id != ids.end();) {
    CacheIndex::Txn txn = index.Write();
    for (size_t added = 0; id != ids.end() && added < kExtentsPerTransaction; ++id) {
      if (Clock::now() > deadline) return UnavailableError("its index has to be rebuilt");
      const std::optional<TableOfContents> toc = files.ReadToc(*id);
      if (!toc || !files.HasData(*id)) continue;
      txn.PutSegment(toc->segment);
      for (const Extent& extent : toc->extents) txn.Add(extent);
      added += toc->extents.size();
    }
    FEEDFS_TRY(txn.Commit());
  }
  FEEDFS_TRY(MatchIndexToFiles(index, files));
  WriteSeal(index_path, BootId());
  return index;
}

void SealIndex(const std::string& index_path) {
  const Result<std::string> hash = HashFile(index_path);
  WriteSeal(index_path, hash.ok() ? *hash : "");
}

void RemoveIndex(const std::string& index_path) {
  for (const std::string& path : {SealPath(index_path), index_path, index_path + "-lock"})
    unlink(path.c_str());
}

}  // namespace feedfs
