// What feedfs and feedfs-torch say to each other. Its end is python/feedfs/_torch/.
//
// feedfs-torch answers each request, and its start, with kDone or kFailed.
//  - At the start: the device's name, a line break, and the model's feedfs.json; or in training, the
//    number of its parameters.
//  - To a BatchHeader and its pixels: a row of floats for each image.
//  - In training, a 64-bit label for each image comes between those, and the answer is a Step.
#pragma once

#include <array>
#include <cstdint>

#include "base/wire.h"

namespace feedfs::wire {

// feedfs-torch's first argument. The others are the model and the device.
inline constexpr const char* kServe = "__serve-1";
// Likewise. The others are the network, the device, the number of classes, the seed and the learning rate.
inline constexpr const char* kTrain = "__train-1";

// The pixels are bytes: by image, row, column and channel.
struct alignas(int64_t) BatchHeader {
  int32_t images = 0;
  int32_t side = 0;
  int32_t channels = 0;
  std::array<float, 3> mean{};
  std::array<float, 3> deviation{};
};

struct Step {
  double loss = 0;
  int64_t correct = 0;
  double stalled_seconds = 0;  // Waiting for this batch.
};

}  // namespace feedfs::wire
