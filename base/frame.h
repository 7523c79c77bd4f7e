// Records with a checksum each, for files that are appended to and may be cut anywhere.
#pragma once

#include <optional>

#include "base/coding.h"
#include "base/hash.h"

namespace feedfs {

inline std::string Frame(std::string_view payload) {
  return Encoder().String(payload).Fixed64(HashTo64(payload)).Take();
}

// None if what comes next is cut or damaged.
inline std::optional<Decoder> TakeFrame(Decoder& file) {
  const std::string_view payload = file.String();
  if (file.Fixed64() != HashTo64(payload) || !file.ok()) return std::nullopt;
  return Decoder(payload);
}

}  // namespace feedfs
