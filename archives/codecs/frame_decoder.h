// The codecs' libraries behind one interface. A frame is what a library unpacks in one go: a member of a gzip
// file, a Zstandard frame, a stream of bzip2 or xz. Parallel compressors write many, end to end.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/status.h"
#include "catalog/member.h"

namespace feedfs {

class FrameDecoder {
 public:
  enum class Event { kNone, kBlockEnd, kFrameEnd };

  // At the start of a frame, or with a `state` from SaveState. `step` is not kStored.
  static Result<std::unique_ptr<FrameDecoder>> Create(const Step& step, std::string_view state);
  FrameDecoder() = default;
  FrameDecoder(const FrameDecoder&) = delete;
  virtual ~FrameDecoder() = default;

  // Takes from the front of `in`, and fills the front of `out`; both shrink. kBadArchive tells what is wrong.
  virtual Result<Event> Run(std::string_view& in, std::span<char>& out) = 0;
  // About how much it holds.
  virtual uint64_t memory() const = 0;
  // After kBlockEnd: what it takes to go on from here, if that can be told from the `upcoming` input.
  virtual std::optional<std::string> SaveState(std::string_view /*upcoming*/) { return std::nullopt; }
};

// The codec whose frames begin as `bytes` do, or else kStored.
Codec CodecOfMagic(std::string_view bytes);

}  // namespace feedfs
