// A TorchScript image model, which runs in a feedfs-torch process.
#pragma once

#include <memory>
#include <string>

#include "base/hash.h"
#include "learn/torch_process.h"

namespace feedfs {

// One thread at a time may embed.
class Model {
 public:
  // `device` is as torch spells it, or "auto". It is tried on a blank image, so most mistakes show here.
  static Result<std::unique_ptr<Model>> Start(const std::string& path, const std::string& device,
                                              const Preprocessing::Flags& flags);

  // The bytes of a row of floats for each of the images, which Preprocessing::Apply made.
  Result<std::string> Embed(std::string_view images);

  const Preprocessing& preprocessing() const { return preprocessing_; }
  const std::string& device() const { return device_; }
  size_t width() const { return width_; }
  // Of the file and the preprocessing.
  const Hash128& identity() const { return identity_; }

 private:
  Model() = default;

  TorchProcess process_;
  Preprocessing preprocessing_;
  std::string device_;
  size_t width_ = 0;
  Hash128 identity_;
};

}  // namespace feedfs
