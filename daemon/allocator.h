// Settings of glibc's malloc, whose defaults let a daemon with many threads hold on to its peak for good.
#pragma once

namespace feedfs {

// Each arena keeps free memory of its own, and the default is eight a core. Call before starting threads.
void LimitArenas();

// Once a large block has been freed, malloc keeps up to 64 MiB at the end of every arena, out of
// malloc_trim's reach. That speeds up building a catalog, so call this afterwards.
void KeepLittleFreeMemory();

}  // namespace feedfs
