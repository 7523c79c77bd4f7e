// Whether an image is whole. This differs from decoding it: what is merely of a kind that DecodeImage lacks
// passes, and no more pixels are worked out than it takes to meet every byte.
#include <webp/decode.h>

#include <algorithm>

#include "archives/codecs/byte_stream.h"
#include "base/coding.h"
#include "base/hash.h"
#include "base/text.h"
#include "learn/images/jpeg_blocks.h"

namespace feedfs {
namespace {

// A smaller JPEG is decoded sooner than the tables for that are made.
constexpr size_t kLeastToStepOver = 8 * kKiB;
constexpr int kMostPagesChecked = 10'000;

Status CheckJpeg(std::string_view bytes) {
  JpegReader jpeg;
  std::vector<uint8_t> row(JPEG_MAX_DIMENSION / 8 * 4 + 4);
  const Status status = jpeg.Try([&] {
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, Unsigned(bytes), bytes.size());
    jpeg_read_header(&jpeg, TRUE);
    if (uint64_t{jpeg.image_width} * jpeg.image_height > kMostPixels || jpeg.num_components > 4) return;
    jpeg.scale_denom = 8;
    jpeg.do_block_smoothing = FALSE;
    if (jpeg.jpeg_color_space == JCS_YCbCr) jpeg.out_color_space = JCS_GRAYSCALE;
    jpeg_start_decompress(&jpeg);
    if (bytes.size() >= kLeastToStepOver && HasAllBlocks(jpeg)) return;
    for (uint8_t* line = row.data(); jpeg.output_scanline < jpeg.output_height;)
      jpeg_read_scanlines(&jpeg, &line, 1);
    jpeg_finish_decompress(&jpeg);
  });
  const int code = jpeg.errors.msg_code;
  if (status.ok() || code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED) return {};
  return code == JWRN_JPEG_EOF ? CutShort("JPEG") : status;
}

Status CheckByDecoding(std::string_view bytes, uint64_t width, uint64_t height) {
  return width * height > kMostPixels ? Status() : DecodeImage(bytes).status();
}

Status CheckPng(std::string_view bytes) {
  constexpr size_t kAroundChunk = 12;
  for (std::string_view rest = bytes.substr(std::min<size_t>(8, bytes.size()));
       rest.size() >= kAroundChunk;) {
    const size_t size = Decoder(rest).Fixed32();
    if (size > rest.size() - kAroundChunk) break;
    const std::string_view chunk = rest.substr(4, 4 + size);
    if (Crc32(0, chunk) != Decoder(rest.substr(8 + size)).Fixed32())
      return DamagedImage("PNG", "a checksum is wrong");
    if (chunk.starts_with("IEND")) {
      Decoder header(bytes.substr(16));
      const uint32_t width = header.Fixed32();
      return CheckByDecoding(bytes, width, header.Fixed32());
    }
    rest.remove_prefix(kAroundChunk + size);
  }
  return CutShort("PNG");
}

Status CheckWebp(std::string_view bytes) {
  if (bytes.size() < LittleEndian(bytes, 4, 4) + 8) return CutShort("WebP");
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(Unsigned(bytes), bytes.size(), &features) != VP8_STATUS_OK) return DamagedImage("WebP");
  return features.has_animation != 0 ? Status() : CheckByDecoding(bytes, features.width, features.height);
}

Status CheckTiffPage(TIFF* tiff, std::string_view bytes, bool may_decode) {
  uint16_t compression = 0;
  TIFFGetFieldDefaulted(tiff, TIFFTAG_COMPRESSION, &compression);
  const bool is_tiled = TIFFIsTiled(tiff) != 0;
  const auto size = static_cast<uint64_t>(is_tiled ? TIFFTileSize(tiff) : TIFFStripSize(tiff));
  const uint32_t pieces = is_tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
  const bool decodes = may_decode && TIFFIsCODECConfigured(compression) != 0 && size <= kLargestImageFile &&
                       size * pieces <= 16 * kMostPixels;
  std::vector<uint8_t> buffer(decodes ? size : 0);
  for (uint32_t piece = 0; piece < std::min<uint64_t>(pieces, bytes.size()); ++piece) {
    const uint64_t stored = TIFFGetStrileByteCount(tiff, piece);
    if (stored > Excess(bytes.size(), TIFFGetStrileOffset(tiff, piece))) return CutShort("TIFF");
    if (decodes && stored > 0 &&
        (is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, piece, buffer.data(), -1) < 0)
      return DamagedImage("TIFF");
  }
  return {};
}

// Only the first page is decoded.
Status CheckTiff(std::string_view bytes) {
  TiffBytes file{bytes};
  const TiffBytes::Handle tiff = file.Open();
  if (!tiff) return DamagedImage("TIFF");
  FEEDFS_TRY(CheckTiffPage(tiff.get(), bytes, true));
  for (int page = 1; page < kMostPagesChecked && TIFFReadDirectory(tiff.get()) != 0; ++page)
    FEEDFS_TRY(CheckTiffPage(tiff.get(), bytes, false));
  return file.is_cut ? CutShort("TIFF") : Status();
}

// It may lack its trailer, or have anything after that.
Status CheckGif(std::string_view bytes) {
  const auto palette = [&](size_t flags_at) {
    const uint64_t flags = LittleEndian(bytes, flags_at, 1);
    return (flags & 0x80) != 0 ? size_t{6} << (flags & 7) : 0;
  };
  size_t at = 13 + palette(10);
  while (at < bytes.size() && (bytes[at] == ',' || bytes[at] == '!')) {
    at += bytes[at] == ',' ? 11 + palette(at + 9) : 2;
    while (at < bytes.size() && bytes[at] != 0) at += 1 + static_cast<uint8_t>(bytes[at]);
    ++at;
  }
  return at > bytes.size() ? CutShort("GIF")
                           : CheckByDecoding(bytes, LittleEndian(bytes, 6, 2), LittleEndian(bytes, 8, 2));
}

// AVIF, HEIC, JPEG 2000 and JPEG XL, which are not decoded.
Status CheckBoxes(std::string_view bytes) {
  while (bytes.size() >= 8) {
    uint64_t size = Decoder(bytes).Fixed32();
    if (size == 1 && bytes.size() >= 16) size = Decoder(bytes.substr(8)).Fixed64();
    const bool has_type =
        std::ranges::all_of(bytes.substr(4, 4), [](char c) { return c >= ' ' && c <= '~'; });
    if (size < 8 || !has_type) break;
    if (size > bytes.size()) return CutShort("picture");
    bytes.remove_prefix(size);
  }
  return {};
}

Status CheckBmp(std::string_view bytes) {
  const Bmp file = Bmp::Parse(bytes);
  if (bytes.size() < 14 + std::min<uint64_t>(file.header, 124)) return CutShort("BMP");
  const bool is_known = IsIn(file.header, std::array<uint64_t, 7>{12, 40, 52, 56, 64, 108, 124});
  if (!is_known || file.width <= 0 || file.height == 0 || file.depth > 32) return DamagedImage("BMP");
  return bytes.size() < (file.is_plain ? file.End() : LittleEndian(bytes, 2, 4)) ? CutShort("BMP") : Status();
}

// Loaders go by the bytes and not by the name, and some read these.
Status CheckOtherImage(std::string_view bytes) {
  const std::string_view box = bytes.substr(std::min<size_t>(4, bytes.size()), 4);
  if (box == "ftyp" || box == "jP  " || box == "JXL ") return CheckBoxes(bytes);
  const bool is_netpbm =
      bytes.size() > 2 && bytes[0] == 'P' && Has("1234f", bytes[1]) && Has(" \t\r\n", bytes[2]);
  if (is_netpbm && bytes[1] == '4') return Netpbm::Parse(bytes, "PBM").status();
  const bool is_bare_stream = bytes.starts_with("\xff\x0a") || bytes.starts_with("\xff\x4f\xff\x51");
  return is_netpbm || is_bare_stream ? Status() : InvalidError("it is named as an image, and is none");
}

}  // namespace

Status CheckImage(std::string_view bytes) {
  const std::string_view format = ImageFormatOf(bytes);
  if (format == "JPEG") return CheckJpeg(bytes);
  if (format == "PNG") return CheckPng(bytes);
  if (format == "WebP") return CheckWebp(bytes);
  if (format == "TIFF") return CheckTiff(bytes);
  if (format == "BMP") return CheckBmp(bytes);
  if (format == "GIF") return CheckGif(bytes);
  return format.empty() ? CheckOtherImage(bytes) : Netpbm::Parse(bytes, format).status();
}

}  // namespace feedfs
