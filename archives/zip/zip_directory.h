// Reads the directory at a zip's end. libarchive and libzip would read each member's own header too, or keep
// the offsets to themselves.
#pragma once

#include <functional>
#include <memory>

#include "archives/archive_index.h"
#include "archives/codecs/byte_stream.h"

namespace feedfs {

// Opens a range of the zip.
using OpenRange = std::function<std::unique_ptr<ByteStream>(ByteRange range)>;

// Nothing else is read, but for the targets of symbolic links. `parts` are where the files begin that it was
// joined from, or just 0. Damage is kBadArchive.
Result<std::vector<RawMember>> ReadZipDirectory(uint64_t size, const OpenRange& open,
                                                const std::function<void(ByteRange)>& prefetch,
                                                std::span<const uint64_t> parts);

}  // namespace feedfs
