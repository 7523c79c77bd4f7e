// BMP and Netpbm, which are a header and then the pixels as they are.
#include <algorithm>
#include <bit>
#include <cmath>

#include "archives/codecs/byte_stream.h"
#include "base/text.h"
#include "learn/images/readers.h"

namespace feedfs {
namespace {

constexpr uint64_t kOldBmpHeader = 12;  // OS/2's, whose sizes are shorter.
constexpr uint64_t kBmpWithMasks = 3;

uint8_t ChannelOf(uint64_t pixel, uint64_t mask) {
  if (mask == 0) return 0;
  const int shift = std::countr_zero(mask);
  return ((pixel & mask) >> shift) * 255 / (mask >> shift);
}

}  // namespace

Bmp Bmp::Parse(std::string_view bytes) {
  Bmp file{.header = LittleEndian(bytes, 14, 4)};
  const bool is_old = file.header == kOldBmpHeader;
  file.width = static_cast<int32_t>(LittleEndian(bytes, 18, is_old ? 2 : 4));
  file.height = static_cast<int32_t>(is_old ? LittleEndian(bytes, 20, 2) : LittleEndian(bytes, 22, 4));
  file.depth = LittleEndian(bytes, is_old ? 24 : 28, 2);
  const uint64_t packing = is_old ? 0 : LittleEndian(bytes, 30, 4);
  file.has_masks = packing == kBmpWithMasks;
  file.is_plain = packing == 0 || file.has_masks;
  file.palette_entry = is_old ? 3 : 4;
  file.start = LittleEndian(bytes, 10, 4);
  // Some writers forget to count the palette.
  if (file.start == 14 + file.header && file.depth <= 8) file.start += file.palette_entry << file.depth;
  file.stride = (file.width * file.depth + 31) / 32 * 4;
  return file;
}

uint64_t Bmp::End() const { return start + stride * (std::abs(height) - 1) + (width * depth + 7) / 8; }

Result<Image> DecodeBmp(std::string_view bytes) {
  const Bmp file = Bmp::Parse(bytes);
  const auto& [header, width, height, depth, is_plain, has_masks, entry, start, stride] = file;
  if (!is_plain) return DamagedImage("BMP", "compressed");
  if (!IsIn(depth, std::array<uint64_t, 6>{1, 4, 8, 16, 24, 32})) return DamagedImage("BMP");
  FEEDFS_ASSIGN(Image image, BlankImage(width, std::abs(height), "BMP"));
  if (bytes.size() < file.End()) return CutShort("BMP");
  const std::string_view front = bytes.substr(0, start);
  std::array<uint64_t, 3> masks = {0xff0000, 0xff00, 0xff};
  if (depth == 16) masks = {0x7c00, 0x3e0, 0x1f};
  for (size_t i = 0; has_masks && depth > 8 && i < 3; ++i) masks[i] = LittleEndian(front, 54 + 4 * i, 4);

  auto out = image.rgb.begin();
  for (int64_t y = 0; y < image.height; ++y) {
    const std::string_view row = bytes.substr(start + stride * (height < 0 ? y : height - 1 - y));
    for (uint64_t bit = 0; bit < width * depth; bit += depth) {
      uint64_t pixel = LittleEndian(row, bit / 8, (depth + 7) / 8);
      if (depth <= 8) {
        const uint64_t index = (pixel >> (8 - depth - bit % 8)) % (1U << depth);
        pixel = LittleEndian(front, 14 + header + index * entry, 3);
      }
      for (const uint64_t mask : masks) *out++ = ChannelOf(pixel, mask);
    }
  }
  return image;
}

Result<Netpbm> Netpbm::Parse(std::string_view bytes, std::string_view format) {
  Netpbm file;
  bytes.remove_prefix(2);
  for (int64_t* field : {&file.width, &file.height, &file.brightest}) {
    if (field == &file.brightest && format == "PBM") break;
    while (
        (bytes = bytes.substr(std::min(bytes.size(), bytes.find_first_not_of(" \t\r\n")))).starts_with('#'))
      bytes = SplitAt(bytes, '\n').second;
    const std::string_view digits = bytes.substr(0, bytes.find_first_not_of("0123456789"));
    const uint64_t number = ParseUnsigned(digits).value_or(0);
    if (number == 0 || number > INT32_MAX) return DamagedImage(format);
    *field = static_cast<int64_t>(number);
    bytes.remove_prefix(digits.size());
  }
  const int64_t row = format == "PBM"
                          ? (file.width + 7) / 8
                          : file.width * (format == "PPM" ? 3 : 1) * (file.brightest > 255 ? 2 : 1);
  file.samples = bytes.substr(bytes.empty() ? 0 : 1);
  if (std::ssize(file.samples) / row < file.height) return CutShort(format);
  return file;
}

Result<Image> DecodeNetpbm(std::string_view bytes, std::string_view format) {
  FEEDFS_ASSIGN(const Netpbm file, Netpbm::Parse(bytes, format));
  if (file.brightest > 255) return DamagedImage(format, "16 bits deep");
  FEEDFS_ASSIGN(Image image, BlankImage(file.width, file.height, format));
  std::array<uint8_t, 256> levels{};
  for (int level = 0; level < 256; ++level)
    levels[level] = std::lrint(std::min(1.0, level / static_cast<double>(file.brightest)) * 255);
  const size_t copies = format == "PPM" ? 1 : 3;
  for (size_t i = 0; i < image.rgb.size(); ++i) image.rgb[i] = levels[Unsigned(file.samples)[i / copies]];
  return image;
}

}  // namespace feedfs
