#include "archives/codecs/frame_decoder.h"

#include <bzlib.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <array>
#include <cstdlib>
#include <new>

#include "archives/codecs/block_decoder.h"
#include "archives/codecs/byte_stream.h"
#include "archives/codecs/inflater.h"
#include "archives/codecs/sparse.h"
#include "base/units.h"

namespace feedfs {
namespace {

// What `zstd --long=31` needs. Only as much is touched as has been unpacked.
constexpr int kLargestWindowLog = 31;
constexpr uint64_t kMostMemory = (uint64_t{1} << kLargestWindowLog) + 64 * kMiB;

class ZstdDecoder : public FrameDecoder {
 public:
  ZstdDecoder() {
    if (!context_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, kLargestWindowLog);
  }

  Result<Event> Run(std::string_view& in, std::span<char>& out) override {
    ZSTD_inBuffer input{in.data(), in.size(), 0};
    ZSTD_outBuffer output{out.data(), out.size(), 0};
    const size_t result = ZSTD_decompressStream(context_.get(), &output, &input);
    in.remove_prefix(input.pos);
    out = out.subspan(output.pos);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (ZSTD_isError(result) != 0) return BadArchiveError(ZSTD_getErrorName(result));
    return result == 0 ? Event::kFrameEnd : Event::kNone;
  }

  uint64_t memory() const override { return ZSTD_sizeof_DCtx(context_.get()); }

 private:
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

class Bzip2Decoder : public FrameDecoder {
 public:
  Bzip2Decoder() {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  ~Bzip2Decoder() override { BZ2_bzDecompressEnd(&stream_); }

  Result<Event> Run(std::string_view& in, std::span<char>& out) override {
    stream_.next_in = const_cast<char*>(in.data());
    stream_.avail_in = in.size();
    stream_.next_out = out.data();
    stream_.avail_out = out.size();
    const int result = BZ2_bzDecompress(&stream_);
    in.remove_prefix(in.size() - stream_.avail_in);
    out = out.last(stream_.avail_out);
    if (result == BZ_MEM_ERROR) throw std::bad_alloc();
    if (result < 0)
      return BadArchiveError(result == BZ_DATA_ERROR_MAGIC ? "no header" : "a block fails its check");
    return result == BZ_STREAM_END ? Event::kFrameEnd : Event::kNone;
  }

  uint64_t memory() const override { return 4 * kMiB; }

 private:
  bz_stream stream_{};
};

// xz; or LZMA as zip has it, after two bytes of version and two of the properties' size.
class LzmaDecoder : public FrameDecoder {
 public:
  explicit LzmaDecoder(bool xz) : started_(xz) {
    if (xz && lzma_stream_decoder(&stream_, kMostMemory, 0) != LZMA_OK) throw std::bad_alloc();
  }
  ~LzmaDecoder() override { lzma_end(&stream_); }

  Result<Event> Run(std::string_view& in, std::span<char>& out) override {
    if (!started_) {
      FEEDFS_TRY(TakeProperties(in));
      return Event::kNone;
    }
    stream_.next_in = reinterpret_cast<const uint8_t*>(in.data());
    stream_.avail_in = in.size();
    stream_.next_out = reinterpret_cast<uint8_t*>(out.data());
    stream_.avail_out = out.size();
    const lzma_ret result = lzma_code(&stream_, LZMA_RUN);
    in.remove_prefix(in.size() - stream_.avail_in);
    out = out.last(stream_.avail_out);
    if (result == LZMA_MEM_ERROR) throw std::bad_alloc();
    if (result == LZMA_OK || result == LZMA_BUF_ERROR) return Event::kNone;
    if (result == LZMA_STREAM_END) return Event::kFrameEnd;
    return BadArchiveError(result == LZMA_MEMLIMIT_ERROR ? "a dictionary of over 2 GiB" : "invalid data");
  }

  uint64_t memory() const override { return std::max(raw_memory_, lzma_memusage(&stream_)); }

 private:
  Status TakeProperties(std::string_view& in) {
    constexpr size_t kBefore = 4;
    constexpr size_t kSize = 5;
    const std::string_view more = in.substr(0, kBefore + kSize - header_.size());
    header_ += more;
    in.remove_prefix(more.size());
    if (header_.size() < kBefore + kSize) return {};
    std::array<lzma_filter, 2> filters = {{{LZMA_FILTER_LZMA1, nullptr}, {LZMA_VLI_UNKNOWN, nullptr}}};
    const auto* properties = reinterpret_cast<const uint8_t*>(header_.data()) + kBefore;
    const bool valid = lzma_properties_decode(filters.data(), nullptr, properties, kSize) == LZMA_OK;
    raw_memory_ = valid ? lzma_raw_decoder_memusage(filters.data()) : UINT64_MAX;
    started_ = raw_memory_ <= kMostMemory && lzma_raw_decoder(&stream_, filters.data()) == LZMA_OK;
    std::free(filters[0].options);
    return started_ ? Status() : BadArchiveError("invalid properties");
  }

  lzma_stream stream_{};
  bool started_;
  uint64_t raw_memory_ = 0;
  std::string header_;
};

}  // namespace

Result<std::unique_ptr<FrameDecoder>> FrameDecoder::Create(const Step& step, std::string_view state) {
  const Codec codec = step.codec;
  using Pointer = std::unique_ptr<FrameDecoder>;
  if (codec == Codec::kDeflate || codec == Codec::kGzip) return CreateInflater(codec == Codec::kGzip, state);
  if (codec == Codec::kZstd) return Pointer(std::make_unique<ZstdDecoder>());
  if (codec == Codec::kBzip2) return Pointer(std::make_unique<Bzip2Decoder>());
  if (codec == Codec::kXz || codec == Codec::kLzma)
    return Pointer(std::make_unique<LzmaDecoder>(codec == Codec::kXz));
  return codec == Codec::kSparse ? CreateHoleFiller(step) : CreateBlockDecoder(step);
}

Codec CodecOfMagic(std::string_view bytes) {
  const uint64_t word = LittleEndian(bytes, 0, 4);
  if (bytes.starts_with("\x1f\x8b\x08")) return Codec::kGzip;
  // A frame, or one to be skipped, as pzstd begins with.
  if (word == ZSTD_MAGICNUMBER || (word & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
    return Codec::kZstd;
  if (bytes.starts_with("BZh") && bytes.size() > 4 && bytes.substr(4).starts_with("1AY&SY"))
    return Codec::kBzip2;
  if (bytes.starts_with("\3757zXZ")) return Codec::kXz;
  return Codec::kStored;
}

}  // namespace feedfs
