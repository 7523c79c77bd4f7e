// The networks that can be trained. They are written in ATen's functions, since torch::nn's headers take many
// times as long to compile.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace feedfs {

class Network {
 public:
  // `name` is "resnet18" or "cnn".
  Network(const std::string& name, int64_t classes, at::Device device)
      : is_resnet_(name == "resnet18"), classes_(classes), device_(device) {}

  // Always in training mode. The first call makes the parameters, from the CPU's generator on any device.
  at::Tensor Forward(const at::Tensor& images);
  std::vector<at::Tensor>& parameters() { return parameters_; }

 private:
  template <typename Make>
  at::Tensor NextParameter(const Make& make);
  // With batch normalisation after it.
  at::Tensor Convolve(const at::Tensor& input, int64_t channels, int64_t kernel, int64_t stride);
  at::Tensor Classify(const at::Tensor& features);
  at::Tensor ResNet18(at::Tensor x);
  at::Tensor SmallCnn(at::Tensor x);

  const bool is_resnet_;
  const int64_t classes_;
  const at::Device device_;
  std::vector<at::Tensor> parameters_;  // In the order of their use.
  size_t used_ = 0;
};

}  // namespace feedfs
