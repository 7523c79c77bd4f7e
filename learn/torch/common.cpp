#include "learn/torch/common.h"

#include <ATen/Context.h>
#include <ATen/ops/from_blob.h>
#include <unistd.h>

#include <cstring>

namespace feedfs {

// A failure within a model comes with the model's source, and its cause on the last line.
std::string CauseOf(const std::exception& error) {
  const auto* ours = dynamic_cast<const c10::Error*>(&error);
  std::string text = ours != nullptr ? ours->what_without_backtrace() : error.what();
  text.erase(text.find_last_not_of(" \n") + 1).erase(0, text.find_first_not_of(" \n"));
  if (text.find("Traceback") != std::string::npos) return text.substr(text.rfind('\n') + 1);
  return text.substr(0, text.find('\n'));
}

bool Answer(char verdict, std::string_view body) { return wire::Send(STDIN_FILENO, {&verdict, 1}, body); }

at::Device ChooseDevice(const std::string& name) {
  const int gpus = at::hasCUDA() ? static_cast<int>(at::getNumGPUs()) : 0;
  const at::Device device(name != "auto" ? name : gpus > 0 ? "cuda" : "cpu");
  if (device.is_cuda() && std::max<int>(device.index(), 0) >= gpus)
    throw std::runtime_error("this libtorch finds no such GPU");
  return device;
}

wire::BatchHeader HeaderOf(const std::string& request) {
  wire::BatchHeader batch;
  std::memcpy(&batch, request.data(), sizeof batch);
  return batch;
}

at::Tensor ImagesOf(std::string& request, at::Device device) {
  wire::BatchHeader batch = HeaderOf(request);
  const int64_t size = int64_t{batch.images} * batch.side * batch.side * batch.channels;
  const auto by_channel = [&](std::array<float, 3>& values) {
    return at::from_blob(values.data(), {1, batch.channels, 1, 1}).to(device);
  };
  // They go to the device as bytes, which is a quarter as much.
  at::Tensor images = at::from_blob(&request[request.size() - size],
                                    {batch.images, batch.side, batch.side, batch.channels}, at::kByte)
                          .to(device)
                          .permute({0, 3, 1, 2})
                          .contiguous()
                          .to(at::kFloat);
  return images.div_(255).sub_(by_channel(batch.mean)).div_(by_channel(batch.deviation));
}

}  // namespace feedfs
