#include "cache/disk/recovery.h"

#include <fcntl.h>
#include <unistd.h>

#include <set>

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

bool BreakSeal(const std::string& index_path) {
  const Result<std::string> seal = ReadFile(SealPath(index_path), kKiB);
  if (!seal.ok() || unlink(SealPath(index_path).c_str()) != 0) return false;
  const Result<std::string> hash = HashFile(index_path);
  return hash.ok() && *hash == *seal;
}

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

Result<CacheIndex> RecoverIndex(const std::string& index_path, SegmentFiles& files) {
  if (!BreakSeal(index_path)) return RebuildIndex(index_path, files);
  unlink((index_path + "-lock").c_str());
  FEEDFS_ASSIGN(CacheIndex index, CacheIndex::Open(index_path, true));
  FEEDFS_TRY(MatchIndexToFiles(index, files));
  return index;
}

Result<CacheIndex> RebuildIndex(const std::string& index_path, SegmentFiles& files) {
  RemoveIndex(index_path);
  FEEDFS_ASSIGN(CacheIndex index, CacheIndex::Open(index_path, true));
  const std::vector<SegmentId> ids = files.List();
  for (auto id = ids.begin(); id != ids.end();) {
    CacheIndex::Txn txn = index.Write();
    for (size_t added = 0; id != ids.end() && added < kExtentsPerTransaction; ++id) {
      const std::optional<TableOfContents> toc = files.ReadToc(*id);
      if (!toc || !files.HasData(*id)) continue;
      txn.PutSegment(toc->segment);
      for (const Extent& extent : toc->extents) txn.Add(extent);
      added += toc->extents.size();
    }
    FEEDFS_TRY(txn.Commit());
  }
  FEEDFS_TRY(MatchIndexToFiles(index, files));
  return index;
}

void SealIndex(const std::string& index_path) {
  // A failure only means that the next user rebuilds.
  const Result<std::string> hash = HashFile(index_path);
  if (!hash.ok()) return;
  const Result<Fd> seal = OpenFile(SealPath(index_path), O_WRONLY | O_CREAT | O_TRUNC);
  if (seal.ok()) (void)WriteAt(*seal, 0, *hash);
}

void RemoveIndex(const std::string& index_path) {
  for (const std::string& path : {SealPath(index_path), index_path, index_path + "-lock"})
    unlink(path.c_str());
}

}  // namespace feedfs
