// Takes a step of SGD with momentum for each batch.
#include <ATen/Context.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <unistd.h>

#include <chrono>
#include <future>

#include "learn/torch/common.h"
#include "learn/torch/network.h"

namespace feedfs {
namespace {

constexpr double kMomentum = 0.9;
constexpr double kWeightDecay = 1e-4;

wire::Step TakeStep(Network& network, at::Device device, double rate, std::string& request) {
  const at::Tensor labels =
      at::from_blob(&request[sizeof(wire::BatchHeader)], {HeaderOf(request).images}, at::kLong).to(device);
  const at::Tensor logits = network.Forward(ImagesOf(request, device));
  const at::Tensor loss = at::cross_entropy_loss(logits, labels);
  loss.backward();
  const c10::NoGradGuard plain;
  // Gradients add up, so what is left in each is its momentum.
  for (const at::Tensor& parameter : network.parameters()) {
    parameter.sub_(parameter.grad().add_(parameter, kWeightDecay), rate);
    parameter.grad().mul_(kMomentum);
  }
  return {loss.item().toDouble(), logits.argmax(1).eq(labels).sum().item().toLong()};
}

}  // namespace

void ServeTraining(const std::vector<std::string>& words) {
  std::string trouble = "cannot use --device " + words[1];
  std::string remedy = kDeviceRemedy;
  // Outside the block, since it ends only once feedfs has heard of a failure.
  std::future<std::optional<std::string>> next;
  try {
    const at::Device device = ChooseDevice(words[1]);
    at::manual_seed(std::stoull(words[3]));
    at::globalContext().setDeterministicCuDNN(true);
    Network network(words[0], std::stoll(words[2]), device);
    network.Forward(at::zeros({2, 3, 32, 32}).to(device));
    int64_t count = 0;
    for (const at::Tensor& parameter : network.parameters()) count += parameter.numel();
    Answer(wire::kDone, device.str() + "\n" + std::to_string(count));
    trouble = "the training step failed";
    remedy = "lower --batch-size or --image-size";
    // A batch is taken in while the one before it is worked on.
    const auto receive = [] { return std::async(std::launch::async, wire::Receive, STDIN_FILENO); };
    for (next = receive();;) {
      const auto asked = std::chrono::steady_clock::now();
      std::optional<std::string> request = next.get();
      const std::chrono::duration<double> stalled = std::chrono::steady_clock::now() - asked;
      if (!request) return;
      next = receive();
      wire::Step step = TakeStep(network, device, std::stod(words[4]), *request);
      step.stalled_seconds = stalled.count();
      Answer(wire::kDone, {reinterpret_cast<const char*>(&step), sizeof step});
    }
  } catch (const std::exception& error) {
    Answer(wire::kFailed, trouble + " (" + CauseOf(error) + "); " + remedy);
  }
}

}  // namespace feedfs
