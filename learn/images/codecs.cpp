#include <stb/stb_image.h>
#include <turbojpeg.h>
#include <webp/decode.h>

#include <algorithm>
#include <array>
#include <memory>

#include "learn/images/readers.h"

namespace feedfs {
namespace {

Result<Image> Blank(int64_t width, int64_t height, std::string_view format) {
  if (width <= 0 || height <= 0) return DamagedImage(format);
  if (static_cast<uint64_t>(width) * height > kMostPixels)
    return InvalidError("it has more than the limit of " + FormatCount(kMostPixels, "pixel"));
  return Image{static_cast<int>(width), static_cast<int>(height), std::vector<uint8_t>(3 * width * height)};
}

Result<Image> DecodeJpeg(std::string_view bytes) {
  JpegReader jpeg;
  FEEDFS_TRY(jpeg.Try([&] {
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, Unsigned(bytes), bytes.size());
    jpeg_read_header(&jpeg, TRUE);
  }));
  FEEDFS_ASSIGN(Image image, Blank(jpeg.image_width, jpeg.image_height, "JPEG"));
  const bool inks = jpeg.out_color_space == JCS_CMYK;
  if (!inks) jpeg.out_color_space = JCS_RGB;
  std::vector<uint8_t> cmyk(inks ? image.rgb.size() / 3 * 4 : 0);
  FEEDFS_TRY(jpeg.Try([&] {
    jpeg_start_decompress(&jpeg);
    for (uint8_t* row = (inks ? cmyk : image.rgb).data(); jpeg.output_scanline < jpeg.output_height;)
      row += jpeg_read_scanlines(&jpeg, &row, 1) * image.width * jpeg.output_components;
    jpeg_finish_decompress(&jpeg);
  }));
  // JPEG stores inks inverted.
  for (size_t i = 0; inks && i < image.rgb.size(); ++i)
    image.rgb[i] = (cmyk[i / 3 * 4 + i % 3] * cmyk[i / 3 * 4 + 3] + 127) / 255;
  return image;
}

Result<Image> DecodeWebp(std::string_view bytes) {
  int width = 0;
  int height = 0;
  (void)WebPGetInfo(Unsigned(bytes), bytes.size(), &width, &height);
  FEEDFS_ASSIGN(Image image, Blank(width, height, "WebP"));
  if (WebPDecodeRGBInto(Unsigned(bytes), bytes.size(), image.rgb.data(), image.rgb.size(), 3 * width) ==
      nullptr)
    return DamagedImage("WebP");
  return image;
}

Result<Image> DecodeTiff(std::string_view bytes) {
  TiffBytes file{bytes};
  const TiffBytes::Handle tiff = file.Open();
  if (!tiff) return DamagedImage("TIFF");
  uint32_t width = 0;
  uint32_t height = 0;
  TIFFGetField(tiff.get(), TIFFTAG_IMAGEWIDTH, &width);
  TIFFGetField(tiff.get(), TIFFTAG_IMAGELENGTH, &height);
  FEEDFS_ASSIGN(Image image, Blank(width, height, "TIFF"));
  // Transparency is to be ignored, but libtiff multiplies by it unless told that this has been done.
  uint16_t extras = 0;
  uint16_t* kinds = nullptr;
  if (TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds) != 0 && extras > 0 &&
      kinds[0] == EXTRASAMPLE_UNASSALPHA)
    kinds[0] = EXTRASAMPLE_ASSOCALPHA;
  std::vector<uint32_t> pixels(image.rgb.size() / 3);
  if (TIFFReadRGBAImageOriented(tiff.get(), width, height, pixels.data(), ORIENTATION_TOPLEFT, 1) == 0)
    return DamagedImage("TIFF");
  for (size_t i = 0; i < image.rgb.size(); ++i) image.rgb[i] = pixels[i / 3] >> (8 * (i % 3));
  return image;
}

Result<Image> DecodeWithStb(std::string_view bytes, std::string_view format) {
  const auto size = static_cast<int>(bytes.size());
  int width = 0;
  int height = 0;
  int channels = 0;
  if (stbi_info_from_memory(Unsigned(bytes), size, &width, &height, &channels) == 0)
    return DamagedImage(format);
  // A BMP's is negative if its rows go from the top.
  FEEDFS_ASSIGN(Image image, Blank(width, std::abs(int64_t{height}), format));
  // Of these formats, stb reads past its buffer if they are deep, and takes what is cut short for whole.
  if (bytes.starts_with('P')) {
    if (stbi_is_16_bit_from_memory(Unsigned(bytes), size) != 0) return DamagedImage(format, "16 bits deep");
    if (bytes.size() < fmt::formatted_size("P5 {} {} 1 ", width, height) + image.rgb.size() / 3 * channels)
      return DamagedImage(format, "cut short");
  }
  const std::unique_ptr<uint8_t, void (*)(void*)> pixels(
      stbi_load_from_memory(Unsigned(bytes), size, &width, &height, nullptr, 3), stbi_image_free);
  if (!pixels || width != image.width || height != image.height) return DamagedImage(format);
  std::copy_n(pixels.get(), image.rgb.size(), image.rgb.begin());
  return image;
}

}  // namespace

std::string_view ImageFormatOf(std::string_view bytes) {
  using namespace std::string_view_literals;
  constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kMagics = {
      {{"\xff\xd8\xff", "JPEG"},
       {"\x89PNG", "PNG"},
       {"GIF8", "GIF"},
       {"BM", "BMP"},
       {"P5", "PGM"},
       {"P6", "PPM"},
       {"II*\0"sv, "TIFF"},
       {"MM\0*"sv, "TIFF"},
       {"II+\0"sv, "TIFF"},
       {"MM\0+"sv, "TIFF"}}};
  if (bytes.starts_with("RIFF") && bytes.size() >= 12 && bytes.substr(8, 4) == "WEBP") return "WebP";
  const auto* const found =
      std::ranges::find_if(kMagics, [&](const auto& magic) { return bytes.starts_with(magic.first); });
  return found == kMagics.end() ? "" : found->second;
}

bool IsImage(std::string_view bytes) { return !ImageFormatOf(bytes).empty(); }

Result<Image> DecodeImage(std::string_view bytes) {
  const std::string_view format = ImageFormatOf(bytes);
  if (format.empty())
    return InvalidError(bytes.empty() ? "it is empty"
                                      : "it is no JPEG, PNG, WebP, TIFF, BMP, GIF, PPM or PGM");
  if (format == "JPEG") return DecodeJpeg(bytes);
  if (format == "WebP") return DecodeWebp(bytes);
  return format == "TIFF" ? DecodeTiff(bytes) : DecodeWithStb(bytes, format);
}

Result<std::string> EncodeJpeg(const Image& image, int quality) {
  const std::unique_ptr<void, int (*)(tjhandle)> turbo(tjInitCompress(), tjDestroy);
  std::string jpeg(tjBufSize(image.width, image.height, TJSAMP_444), '\0');
  auto* buffer = reinterpret_cast<uint8_t*>(jpeg.data());
  auto size = static_cast<unsigned long>(jpeg.size());
  if (tjCompress2(turbo.get(), image.rgb.data(), image.width, 0, image.height, TJPF_RGB, &buffer, &size,
                  TJSAMP_444, quality, TJFLAG_NOREALLOC) != 0)
    return InvalidError(tjGetErrorStr2(turbo.get()));
  jpeg.resize(size);
  return jpeg;
}

}  // namespace feedfs
