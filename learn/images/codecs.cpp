#include <png.h>
#include <turbojpeg.h>
#include <webp/decode.h>

#include <algorithm>
#include <array>
#include <memory>

#include "learn/images/readers.h"

namespace feedfs {
namespace {

Result<Image> DecodeJpeg(std::string_view bytes) {
  JpegReader jpeg;
  FEEDFS_TRY(jpeg.Try([&] {
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, Unsigned(bytes), bytes.size());
    jpeg_read_header(&jpeg, TRUE);
  }));
  FEEDFS_ASSIGN(Image image, BlankImage(jpeg.image_width, jpeg.image_height, "JPEG"));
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
  FEEDFS_ASSIGN(Image image, BlankImage(width, height, "WebP"));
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
  FEEDFS_ASSIGN(Image image, BlankImage(width, height, "TIFF"));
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

struct PngReader {
  // As with JpegReader.
  Status Try(const auto& step) {
    if (setjmp(png_jmpbuf(png)) != 0) return DamagedImage("PNG");
    step();
    return {};
  }
  static void Read(png_structp png, png_bytep buffer, size_t size) {
    std::string_view& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
    if (size > rest.size()) png_longjmp(png, 1);
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(buffer), size));
  }
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp failed, png_const_charp) { png_longjmp(failed, 1); },
      [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);
};

// libpng's simple interface would correct the gamma.
Result<Image> DecodePng(std::string_view bytes) {
  PngReader reader;
  if (reader.info == nullptr) throw std::bad_alloc();
  png_structp png = reader.png;
  FEEDFS_TRY(reader.Try([&] {
    png_set_read_fn(png, &bytes, PngReader::Read);
    png_set_crc_action(png, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_user_limits(png, INT32_MAX, INT32_MAX);
    png_read_info(png, reader.info);
  }));
  FEEDFS_ASSIGN(Image image, BlankImage(png_get_image_width(png, reader.info),
                                        png_get_image_height(png, reader.info), "PNG"));
  FEEDFS_TRY(reader.Try([&] {
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, reader.info);
    for (size_t row = 0; row < size_t{1} * passes * image.height; ++row)
      png_read_row(png, &image.rgb[row % image.height * image.width * 3], nullptr);
  }));
  return image;
}

}  // namespace

Result<Image> BlankImage(int64_t width, int64_t height, std::string_view format) {
  if (width <= 0 || height <= 0) return DamagedImage(format);
  if (static_cast<uint64_t>(width) * height > kMostPixels)
    return InvalidError("it has more than the limit of " + FormatCount(kMostPixels, "pixel"));
  return Image{static_cast<int>(width), static_cast<int>(height), std::vector<uint8_t>(3 * width * height)};
}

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
  if (format == "PNG") return DecodePng(bytes);
  if (format == "TIFF") return DecodeTiff(bytes);
  if (format == "GIF") return DecodeGif(bytes);
  return format == "BMP" ? DecodeBmp(bytes) : DecodeNetpbm(bytes, format);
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
