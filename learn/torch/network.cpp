#include "learn/torch/network.h"

#include <ATen/ops/adaptive_avg_pool2d.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros.h>

#include <cmath>

namespace feedfs {

template <typename Make>
at::Tensor Network::NextParameter(const Make& make) {
  if (used_ == parameters_.size()) parameters_.push_back(make().to(device_).requires_grad_());
  return parameters_[used_++];
}

at::Tensor Network::Convolve(const at::Tensor& input, int64_t channels, int64_t kernel, int64_t stride) {
  // He's initialisation, by the outputs.
  const double spread = std::sqrt(2.0 / static_cast<double>(channels * kernel * kernel));
  const at::Tensor weight = NextParameter([&] {
    return at::randn({channels, input.size(1), kernel, kernel}).mul_(spread);
  });
  const at::Tensor scale = NextParameter([&] { return at::ones({channels}); });
  const at::Tensor shift = NextParameter([&] { return at::zeros({channels}); });
  const at::Tensor output = at::conv2d(input, weight, {}, {stride, stride}, {kernel / 2, kernel / 2});
  return at::batch_norm(output, scale, shift, {}, {}, true, 0.1, 1e-5, true);
}

at::Tensor Network::Classify(const at::Tensor& features) {
  const at::Tensor weight = NextParameter([&] { return at::randn({classes_, features.size(1)}).mul_(0.01); });
  return at::linear(features, weight, NextParameter([&] { return at::zeros({classes_}); }));
}

// He et al., arXiv 1512.03385.
at::Tensor Network::ResNet18(at::Tensor x) {
  x = at::max_pool2d(Convolve(x, 64, 7, 2).relu(), {3, 3}, {2, 2}, {1, 1});
  for (const int64_t channels : {64, 64, 128, 128, 256, 256, 512, 512}) {
    const bool widens = channels != x.size(1);
    const at::Tensor branch = Convolve(Convolve(x, channels, 3, widens ? 2 : 1).relu(), channels, 3, 1);
    x = branch.add(widens ? Convolve(x, channels, 1, 2) : x).relu();
  }
  return Classify(x.mean({2, 3}));
}

at::Tensor Network::SmallCnn(at::Tensor x) {
  for (const int64_t channels : {16, 32, 64}) x = Convolve(x, channels, 3, 2).relu();
  return Classify(at::adaptive_avg_pool2d(x, {4, 4}).flatten(1));
}

at::Tensor Network::Forward(const at::Tensor& images) {
  used_ = 0;
  return is_resnet_ ? ResNet18(images) : SmallCnn(images);
}

}  // namespace feedfs
