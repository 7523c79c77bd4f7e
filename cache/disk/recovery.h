// Gets a trustworthy index out of whatever the last user of a cache left behind.
//
// LMDB has no checksums, and its file is not synced. So it has a seal. While the index is in use, that names
// the machine's boot: a process may die at any point, but the file is sound for as long as the kernel runs.
// The last process to close the cache puts the file's hash there instead. An index whose seal is neither, as
// after a power cut or damage, is never parsed: it is made anew from the tables of contents.
//
// All but RemoveIndex need the caller to be the cache's only user, with the index closed.
#pragma once

#include <string>

#include "cache/disk/cache_index.h"
#include "cache/disk/segment_files.h"

namespace feedfs {

// After a kill, it takes no time. It fails if a rebuild would outlast `deadline`.
Result<CacheIndex> RecoverIndex(const std::string& index_path, SegmentFiles& files, TimePoint deadline);
// The new index is as small as it can be, and has no limit set.
Result<CacheIndex> RebuildIndex(const std::string& index_path, SegmentFiles& files, TimePoint deadline);
void SealIndex(const std::string& index_path);
void RemoveIndex(const std::string& index_path);

}  // namespace feedfs
