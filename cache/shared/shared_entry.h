// What the shared cache holds: one block of one object's version in each entry. docs/formats.md describes it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cache/disk/extent.h"

namespace feedfs {

struct SharedEntry {
  static constexpr uint64_t kBlockSize = kMiB;
  // What stands in an entry's place while a node is fetching it.
  static constexpr std::string_view kClaim = "feedfs claim 1\n";

  // The one that holds the byte at `offset`.
  static SharedEntry At(const ObjectId& object, uint64_t object_size, uint64_t offset);

  std::string Key() const;
  // From all the bytes of the block.
  std::string Encode(std::string_view bytes) const;
  // The part of the entry that it takes to check `part` of the block. None for all of it.
  std::optional<ByteRange> Holding(ByteRange part) const;
  // `part`, from the `stored` bytes of that range. None if they are damaged, cut short or another's.
  std::optional<std::string> Decode(ByteRange part, std::string_view stored) const;

  ObjectId object;
  ByteRange block;
};

}  // namespace feedfs
