// Pictures in memory. The pixels are those of Pillow's open(file).convert("RGB") and resize(), which is what
// models were trained on. So transparency, colour profiles and EXIF's rotation are ignored.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/units.h"

namespace feedfs {

inline constexpr uint64_t kLargestImageFile = 256 * kMiB;
inline constexpr uint64_t kMostPixels = 150'000'000;

struct Image {
  int width = 0;
  int height = 0;
  std::vector<uint8_t> rgb;  // Row by row.
};

// By its first 16 bytes: JPEG, PNG, WebP, TIFF, BMP, GIF, PPM or PGM.
bool IsImage(std::string_view bytes);
// The first frame. A failure is kInvalid, and says what is wrong with "it".
Result<Image> DecodeImage(std::string_view bytes);
// Fails if it is cut short or damaged, or no image at all.
Status CheckImage(std::string_view bytes);
Result<std::string> EncodeJpeg(const Image& image, int quality);

enum class Interpolation { kBilinear, kBicubic };
// A part of a resized image, in its pixels.
struct Crop {
  int64_t left = 0;
  int64_t top = 0;
  int width = 0;
  int height = 0;
};
// Smooths as it shrinks. Only what lies within `crop` is worked out.
Image Resize(const Image& image, int64_t width, int64_t height, Interpolation interpolation, Crop crop);

}  // namespace feedfs
