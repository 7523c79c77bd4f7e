// Reads many files of a tree for a command's own purposes, at the speed of an announced order.
#pragma once

#include <span>

#include "dataset/tree.h"

namespace feedfs {

// Blocks for `range`, which lies within the file, and appends it to `bytes`. A failure has its remedy.
Status AppendRange(Tree& tree, const Entry& file, ByteRange range, std::string& bytes);

// Reads all of it. `bytes`, which is empty, gets them if there are at most `kept`.
Result<Hash128> HashFile(Tree& tree, const Entry& file, std::string& bytes, uint64_t kept = 0);

// Announces the first `most` bytes of each file, and calls `work` with its place in the list, on several
// threads, until that fails. `label` is for the progress.
using FileWork = std::function<Status(size_t index, const Entry& file)>;
Status ForEachAnnounced(Tree& tree, std::span<const EntryId> files, uint64_t most, const char* label,
                        const FileWork& work);

}  // namespace feedfs
