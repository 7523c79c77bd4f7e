// A tar's sparse member. Only the stretches between its holes are stored, end to end.
#pragma once

#include "archives/codecs/frame_decoder.h"

namespace feedfs {

// The Step::state of one whose data lies in these stretches, which ascend.
std::string EncodeStretches(std::span<const ByteRange> stretches);
std::unique_ptr<FrameDecoder> CreateHoleFiller(const Step& step);

}  // namespace feedfs
