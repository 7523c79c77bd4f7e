// What embedding and training share.
#pragma once

#include <ATen/core/Tensor.h>

#include <string>

#include "learn/wire.h"

namespace feedfs {

inline constexpr const char* kDeviceRemedy =
    "give --device cpu, or build feedfs-torch against a torch with CUDA";

// `name` is as torch spells it, or "auto". Throws if there is none such.
at::Device ChooseDevice(const std::string& name);
wire::BatchHeader HeaderOf(const std::string& request);
// Those that `request` ends in, normalised.
at::Tensor ImagesOf(std::string& request, at::Device device);
bool Answer(char verdict, std::string_view body);
std::string CauseOf(const std::exception& error);

// These answer requests until feedfs has gone. `words` are the arguments after the first.
void ServeEmbeddings(const std::string& path, const std::string& device_name);
void ServeTraining(const std::vector<std::string>& words);

}  // namespace feedfs
