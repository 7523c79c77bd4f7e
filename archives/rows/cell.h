// One slot of a medium: where its bytes lie, and what kind of file they are.
#pragma once

#include <span>

#include "catalog/member.h"

namespace feedfs {

struct Cell {
  // `steps` lead from the shard's object to the value, which begins with `head`.
  static Cell Of(std::string_view head, std::span<const Step> steps);
  void EncodeTo(Encoder& out) const;
  static Cell DecodeFrom(Decoder& in);

  bool has_bytes() const { return !steps.empty(); }
  // With its dot. The bytes decide, unless they are of a container that several kinds of file share.
  std::string ExtensionFor(std::string_view stored_path) const;

  bool begins_row = false;
  uint64_t size = 0;
  std::string extension;  // That the bytes show, or empty.
  std::string steps;      // Encoded, to follow those that lead to the shard's object.
};

}  // namespace feedfs
