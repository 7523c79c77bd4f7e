// A separable convolution, whose filter widens as the image shrinks: along the rows, then down the columns.
#include <algorithm>
#include <cmath>

#include "learn/images/image.h"

namespace feedfs {
namespace {

constexpr int kFractionBits = 22;
constexpr int32_t kHalf = 1 << (kFractionBits - 1);

// The old pixels that make one new one.
struct Taps {
  int first = 0;
  std::vector<int32_t> weights;
};

double Filter(Interpolation interpolation, double x) {
  if (interpolation == Interpolation::kBilinear) return std::max(0.0, 1 - x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;  // Catmull and Rom's.
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

std::vector<Taps> TapsFor(int old_size, int64_t new_size, int64_t first, int count,
                          Interpolation interpolation) {
  const double scale = old_size / static_cast<double>(new_size);
  const double stretch = std::max(1.0, scale);
  const double reach = stretch * (interpolation == Interpolation::kBilinear ? 1 : 2);
  std::vector<Taps> all(count);
  std::vector<double> weights;
  for (int i = 0; i < count; ++i) {
    const double centre = (static_cast<double>(first + i) + 0.5) * scale;
    all[i].first = static_cast<int>(std::max(0.0, std::round(centre - reach)));
    const auto end = static_cast<int>(std::min<double>(old_size, std::round(centre + reach)));
    weights.clear();
    double sum = 0;
    for (int at = all[i].first; at < end; ++at)
      sum += weights.emplace_back(Filter(interpolation, std::abs(at + 0.5 - centre) / stretch));
    for (const double weight : weights)
      all[i].weights.push_back(static_cast<int32_t>(std::lround(weight / sum * (1 << kFractionBits))));
  }
  return all;
}

uint8_t ToLevel(int32_t sum) { return std::clamp((sum + kHalf) >> kFractionBits, 0, 255); }

}  // namespace

Image Resize(const Image& image, int64_t width, int64_t height, Interpolation interpolation, Crop crop) {
  const std::vector<Taps> across = TapsFor(image.width, width, crop.left, crop.width, interpolation);
  const std::vector<Taps> down = TapsFor(image.height, height, crop.top, crop.height, interpolation);
  const size_t first_row = down.front().first;
  const size_t end_row = down.back().first + down.back().weights.size();
  const size_t stride = 3 * across.size();
  std::vector<uint8_t> narrowed((end_row - first_row) * stride);
  uint8_t* next = narrowed.data();
  for (size_t row = first_row; row < end_row; ++row) {
    for (const Taps& taps : across) {
      const uint8_t* old = &image.rgb[3 * (row * image.width + taps.first)];
      int32_t red = 0;
      int32_t green = 0;
      int32_t blue = 0;
      for (const int32_t weight : taps.weights) {
        red += weight * *old++;
        green += weight * *old++;
        blue += weight * *old++;
      }
      for (const int32_t sum : {red, green, blue}) *next++ = ToLevel(sum);
    }
  }

  Image resized{crop.width, crop.height, std::vector<uint8_t>(down.size() * stride)};
  next = resized.rgb.data();
  std::vector<int32_t> sums;
  for (const Taps& taps : down) {
    sums.assign(stride, 0);
    const uint8_t* old = &narrowed[(taps.first - first_row) * stride];
    for (const int32_t weight : taps.weights) {
      for (int32_t& sum : sums) sum += weight * *old++;
    }
    next = std::ranges::transform(sums, next, ToLevel).out;
  }
  return resized;
}

}  // namespace feedfs
