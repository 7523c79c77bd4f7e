// Deflate and gzip, which can be resumed at the end of any block.
//
// That takes the last 32 KiB of output, since what follows may copy from them. Few of those bytes are in
// fact copied, and of photos or sound almost none. To find which, the next 32 KiB are inflated twice, after
// two made-up windows that differ in every byte and together spell its position. Where the results differ,
// they name a byte that is needed. The rest are zeroed, so the window compresses to little and seek points
// can lie close together.
#pragma once

#include "archives/codecs/frame_decoder.h"

namespace feedfs {

Result<std::unique_ptr<FrameDecoder>> CreateInflater(bool gzip, std::string_view state);

}  // namespace feedfs
