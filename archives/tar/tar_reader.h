// Goes through a tar's headers, with libarchive, and tells where each member's bytes lie.
#pragma once

#include <functional>

#include "archives/archive_index.h"
#include "archives/codecs/byte_stream.h"

namespace feedfs {

struct TarBounds {
  uint64_t start = 0;  // The offset of the stream's first byte, where a header is.
  uint64_t size = kUnknownSize;
  uint64_t most_unpacked = kUnknownSize;
};

// `next` is the offset of the header after it.
using TakeMember = std::function<Status(RawMember member, uint64_t next)>;

// Reads `stream` to its end, and returns whether the tar ends as usual. Damage is kBadArchive, and that
// includes anything but zeros or another tar after its end mark, since a header that has been wiped looks
// just like it.
Result<bool> ReadTar(ByteStream& stream, const TarBounds& bounds, const TakeMember& take);

}  // namespace feedfs
