// feedfs-torch runs models for feedfs, as wire.h tells. It links nothing of feedfs's own.
#include <ATen/Context.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/InferenceMode.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/version.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <iostream>

#include "learn/wire.h"

namespace feedfs {
namespace {

constexpr const char* kUsage = R"(Runs TorchScript models for feedfs.
Usage: feedfs-torch embed SOURCE --model MODEL -o FILE.npy
That is the same as 'feedfs embed', and 'feedfs embed --help' tells more.
)";

// A failure within a model comes with the model's source, and its cause on the last line.
std::string CauseOf(const std::exception& error) {
  const auto* ours = dynamic_cast<const c10::Error*>(&error);
  std::string text = ours != nullptr ? ours->what_without_backtrace() : error.what();
  text.erase(text.find_last_not_of(" \n") + 1).erase(0, text.find_first_not_of(" \n"));
  if (text.find("Traceback") != std::string::npos) return text.substr(text.rfind('\n') + 1);
  return text.substr(0, text.find('\n'));
}

// Models give a tensor, or several of which the first is the main one. Transformers name a pooled one.
at::Tensor MainOutput(const c10::IValue& output) {
  if (output.isTuple() && !output.toTupleRef().elements().empty())
    return MainOutput(output.toTupleRef().elements()[0]);
  if (output.isList() && !output.toListRef().empty()) return MainOutput(output.toListRef()[0]);
  if (output.isGenericDict() && !output.toGenericDict().empty()) {
    const auto named = output.toGenericDict();
    const auto pooled = named.find("pooler_output");
    return MainOutput((pooled != named.end() ? pooled : named.begin())->value());
  }
  if (!output.isTensor()) throw std::runtime_error("it gives no tensor");
  return output.toTensor();
}

at::Tensor Embed(torch::jit::Module& model, at::Device device, std::string& request) {
  wire::BatchHeader batch;
  std::memcpy(&batch, request.data(), sizeof batch);
  const auto by_channel = [&](std::array<float, 3>& values) {
    return at::from_blob(values.data(), {1, batch.channels, 1, 1}).to(device);
  };
  // They go to the device as bytes, which is a quarter as much.
  at::Tensor images =
      at::from_blob(&request[sizeof batch], {batch.images, batch.side, batch.side, batch.channels}, at::kByte)
          .to(device)
          .permute({0, 3, 1, 2})
          .contiguous()
          .to(at::kFloat);
  images.div_(255).sub_(by_channel(batch.mean)).div_(by_channel(batch.deviation));
  const auto parameters = model.parameters();
  if (parameters.begin() != parameters.end() && (*parameters.begin()).is_floating_point())
    images = images.to((*parameters.begin()).scalar_type());
  const at::Tensor output = MainOutput(model.forward({images}));
  if (output.dim() == 0 || output.size(0) != batch.images)
    throw std::runtime_error("it does not give a row for each image");
  return output.to(at::kCPU, at::kFloat).contiguous();
}

bool Answer(char verdict, std::string_view body) { return wire::Send(STDIN_FILENO, {&verdict, 1}, body); }

at::Device ChooseDevice(const std::string& name) {
  const bool has_gpu = at::hasCUDA() && at::getNumGPUs() > 0;
  const at::Device device(name != "auto" ? name : has_gpu ? "cuda" : "cpu");
  if (device.is_cuda() && !has_gpu) throw std::runtime_error("this libtorch finds no GPU");
  return device;
}

void Serve(const std::string& path, const std::string& device_name) {
  std::string trouble = "cannot use --device " + device_name;
  std::string remedy = "give --device cpu, or build feedfs-torch against a torch with CUDA";
  try {
    const at::Device device = ChooseDevice(device_name);
    trouble = "libtorch " TORCH_VERSION " cannot load " + path;
    remedy =
        "it has to be TorchScript, as 'python -m feedfs export-model' writes, and may need that version of "
        "torch";
    torch::jit::ExtraFilesMap extras = {{wire::kSettingsFile, ""}};
    torch::jit::Module model = torch::jit::load(path, device, extras);
    model.eval();
    // It would compile anew for each size of batch, at a greater cost than it saves.
    const torch::jit::GraphOptimizerEnabledGuard plain(false);
    const c10::InferenceMode inference;
    Answer(wire::kDone, device.str() + "\n" + extras[wire::kSettingsFile]);
    trouble = "the model failed";
    remedy = "check --image-size, the channels of --mean, and --batch-size";
    while (std::optional<std::string> request = wire::Receive(STDIN_FILENO)) {
      const at::Tensor rows = Embed(model, device, *request);
      Answer(wire::kDone, {static_cast<const char*>(rows.data_ptr()), rows.nbytes()});
    }
  } catch (const std::exception& error) {
    Answer(wire::kFailed, trouble + " (" + CauseOf(error) + "); " + remedy);
  }
}

// The feedfs beside this program, or else on PATH, does the rest, and calls back.
int HandOver(char** arguments) {
  std::string own(PATH_MAX, '\0');
  own.resize(std::max<ssize_t>(0, readlink("/proc/self/exe", own.data(), own.size())));
  setenv("FEEDFS_TORCH", own.c_str(), 1);
  std::string name = "feedfs";
  arguments[0] = name.data();
  execv((own.substr(0, own.rfind('/') + 1) + name).c_str(), arguments);
  execvp(name.c_str(), arguments);
  std::cerr << "feedfs-torch: error: feedfs is not installed; put it on PATH\n";
  return 1;
}

}  // namespace
}  // namespace feedfs

// NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory would.
int main(int argc, char** argv) {
  const std::string command = argc > 1 ? argv[1] : "";
  if (command == "embed") return feedfs::HandOver(argv);
  if (command == feedfs::wire::kServe && argc == 4) {
    feedfs::Serve(argv[2], argv[3]);
  } else if (command == "--version") {
    std::cout << "feedfs-torch " FEEDFS_VERSION ", libtorch " TORCH_VERSION "\n";
  } else if (command == "--help" || command == "-h") {
    std::cout << feedfs::kUsage;
  } else {
    std::cerr << feedfs::kUsage;
    return 2;
  }
  return 0;
}
