// Runs a TorchScript model.
#include <c10/core/InferenceMode.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/version.h>
#include <unistd.h>

#include "learn/torch/common.h"

namespace feedfs {
namespace {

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
  at::Tensor images = ImagesOf(request, device);
  const auto parameters = model.parameters();
  if (parameters.begin() != parameters.end() && (*parameters.begin()).is_floating_point())
    images = images.to((*parameters.begin()).scalar_type());
  const at::Tensor output = MainOutput(model.forward({images}));
  if (output.dim() == 0 || output.size(0) != images.size(0))
    throw std::runtime_error("it does not give a row for each image");
  return output.to(at::kCPU, at::kFloat).contiguous();
}

}  // namespace

void ServeEmbeddings(const std::string& path, const std::string& device_name) {
  std::string trouble = "cannot use --device " + device_name;
  std::string remedy = kDeviceRemedy;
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

}  // namespace feedfs
