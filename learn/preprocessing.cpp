#include "learn/preprocessing.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace feedfs {

Result<Preprocessing> Preprocessing::From(std::string_view settings, const Flags& flags) {
  Preprocessing steps;
  try {
    const nlohmann::json json = nlohmann::json::parse(settings.empty() ? "{}" : settings);
    steps.side = flags.side != 0 ? flags.side : json.value("image_size", steps.side);
    steps.crop = flags.crop != 0 ? flags.crop : json.value("crop", steps.crop);
    if (json.value("interpolation", "bilinear") != "bilinear") steps.interpolation = Interpolation::kBicubic;
    steps.mean = !flags.mean.empty() ? flags.mean : json.value("mean", steps.mean);
    steps.deviation = !flags.deviation.empty() ? flags.deviation : json.value("std", steps.deviation);
  } catch (const nlohmann::json::exception& error) {
    return InvalidError("the model's feedfs.json is damaged ({}); export it again", error.what());
  }
  if (steps.side < 1 || steps.side > kLargestSide || !(steps.crop >= 0.1 && steps.crop <= 1))
    return InvalidError("give an --image-size from 1 to {}, and a --crop from 0.1 to 1", kLargestSide);
  if ((steps.mean.size() != 1 && steps.mean.size() != 3) || steps.deviation.size() != steps.mean.size() ||
      !std::ranges::all_of(steps.deviation, [](float value) { return value > 0; })) {
    return InvalidError(
        "give --mean and --std three numbers each for colour, or one each for grey, with --std above 0");
  }
  return steps;
}

// It rounds as torchvision's Resize and CenterCrop do.
std::string Preprocessing::Apply(const Image& image) const {
  const auto shorter = static_cast<int64_t>(side / crop + 1e-6);
  const auto scaled = [&](int length) { return shorter * length / std::min(image.width, image.height); };
  const auto margin = [&](int length) { return std::llrint(static_cast<double>(scaled(length) - side) / 2); };
  const Image square = Resize(image, scaled(image.width), scaled(image.height), interpolation,
                              {margin(image.width), margin(image.height), side, side});
  if (mean.size() == 3) return {square.rgb.begin(), square.rgb.end()};
  std::string grey(bytes(), '\0');
  for (size_t i = 0; i < grey.size(); ++i) {
    const uint8_t* rgb = &square.rgb[3 * i];
    grey[i] = static_cast<char>((299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000);  // ITU-R 601.
  }
  return grey;
}

std::string Preprocessing::Describe() const {
  return fmt::format("{0}x{0} pixels, crop {1:.4g}, {2}, mean {3}, std {4}", side, crop,
                     interpolation == Interpolation::kBilinear ? "bilinear" : "bicubic", fmt::join(mean, ","),
                     fmt::join(deviation, ","));
}

}  // namespace feedfs
