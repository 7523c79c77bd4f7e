// The codecs that have no frames, and unpack a step from all of its stored bytes at once.
#pragma once

#include "archives/codecs/frame_decoder.h"

namespace feedfs {

// It waits for all of the step's bytes.
std::unique_ptr<FrameDecoder> CreateBlockDecoder(const Step& step);

}  // namespace feedfs
