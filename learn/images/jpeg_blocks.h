// Tells that a baseline JPEG has all its blocks, several times sooner than libjpeg does, since it steps over
// their codes without working out what they stand for. Private to this folder.
#pragma once

#include "learn/images/readers.h"

namespace feedfs {

// `jpeg` reads from memory, and has just been started. False leaves the question open.
bool HasAllBlocks(const jpeg_decompress_struct& jpeg);

}  // namespace feedfs
