// How an image becomes a model's input: its shorter side is resized, and the middle is cut out.
#pragma once

#include <string>
#include <vector>

#include "learn/images/image.h"

namespace feedfs {

struct Preprocessing {
  static constexpr int kLargestSide = 2048;

  // Zero or empty where they were not given.
  struct Flags {
    int side = 0;
    double crop = 0;
    std::vector<float> mean;
    std::vector<float> deviation;
  };
  // `flags` override the JSON `settings` that the model has, if any, and those override ImageNet's.
  static Result<Preprocessing> From(std::string_view settings, const Flags& flags);

  size_t bytes() const { return mean.size() * side * side; }
  // By row, column and channel. The model's process normalises them.
  std::string Apply(const Image& image) const;
  std::string Describe() const;

  int side = 224;
  double crop = 0.875;  // The share of the shorter side that is kept.
  Interpolation interpolation = Interpolation::kBilinear;
  // Three for colour, or one for grey.
  std::vector<float> mean = {0.485F, 0.456F, 0.406F};
  std::vector<float> deviation = {0.229F, 0.224F, 0.225F};
};

}  // namespace feedfs
