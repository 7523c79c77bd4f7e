// Gets a trustworthy index out of whatever the last user of a cache left behind.
//
// LMDB has no checksums, and can crash on a damaged file. So the last process to close the cache seals the
// index with a hash, and the first to open it breaks the seal. An index with no seal or the wrong one, as
// after a kill, a power cut or damage, is never parsed: it is made anew from the tables of contents.
//
// Every function here needs the caller to be the cache's only user, with the index closed.
#pragma once

#include <string>

#include "cache/disk/cache_index.h"
#include "cache/disk/segment_files.h"

namespace feedfs {

// Also removes the files that the index does not know, and forgets the segments that have no file.
Result<CacheIndex> RecoverIndex(const std::string& index_path, SegmentFiles& files);
// The new index is as small as it can be, and has no limit set.
Result<CacheIndex> RebuildIndex(const std::string& index_path, SegmentFiles& files);
void SealIndex(const std::string& index_path);
void RemoveIndex(const std::string& index_path);

}  // namespace feedfs
