#include "archives/codecs/block_decoder.h"

#include <brotli/decode.h>
#include <lz4.h>

#include "archives/codecs/parquet_encodings.h"
#include "archives/codecs/snappy.h"

namespace feedfs {
namespace {

bool UnpackLz4(std::string_view in, std::span<char> out) {
  const int size = static_cast<int>(out.size());
  return LZ4_decompress_safe(in.data(), out.data(), static_cast<int>(in.size()), size) == size;
}

// Blocks, each after its two sizes.
bool UnpackHadoopLz4(Decoder in, std::span<char> out) {
  while (!in.rest().empty()) {
    const uint32_t size = in.Fixed32();
    if (size > out.size() || !UnpackLz4(in.Raw(in.Fixed32()), out.first(size))) return false;
    out = out.subspan(size);
  }
  return out.empty();
}

Result<std::string> UnpackBlock(const Step& step, std::string_view stored) {
  const Status invalid = BadArchiveError("invalid data");
  if (step.codec == Codec::kSnappy) return Unsnap(step, stored);
  if (step.codec == Codec::kPrefixed) {
    std::optional<PrefixedValues> values = DecodePrefixed(stored, step.size);
    return values ? Result<std::string>(std::move(values->bytes)) : invalid;
  }
  std::string out(step.size, '\0');
  size_t size = out.size();
  // Older writers gave plain LZ4 the number that means Hadoop's.
  const bool sound =
      step.codec == Codec::kBrotli
          ? BrotliDecoderDecompress(stored.size(), reinterpret_cast<const uint8_t*>(stored.data()), &size,
                                    reinterpret_cast<uint8_t*>(out.data())) == BROTLI_DECODER_RESULT_SUCCESS
          : (step.codec == Codec::kHadoopLz4 && UnpackHadoopLz4(Decoder(stored), out)) ||
                UnpackLz4(stored, out);
  return sound && size == out.size() ? Result<std::string>(std::move(out)) : invalid;
}

class BlockDecoder : public FrameDecoder {
 public:
  explicit BlockDecoder(Step step) : step_(std::move(step)) {}

  Result<Event> Run(std::string_view& in, std::span<char>& out) override {
    if (!unpacked_) {
      if (std::max(step_.length, step_.size) > kLargestPage) return BadArchiveError("a block of over 2 GiB");
      const std::string_view more = in.substr(0, step_.length - stored_.size());
      in.remove_prefix(more.size());
      if (more.size() < step_.length) stored_ += more;
      if (more.size() < step_.length && stored_.size() < step_.length) return Event::kNone;
      FEEDFS_ASSIGN(unpacked_, UnpackBlock(step_, stored_.empty() ? more : stored_));
      std::string().swap(stored_);
    }
    const size_t count = unpacked_->copy(out.data(), out.size(), given_);
    out = out.subspan(count);
    given_ += count;
    return given_ == unpacked_->size() ? Event::kFrameEnd : Event::kNone;
  }

  uint64_t memory() const override { return step_.size + (unpacked_ ? 0 : step_.length); }

 private:
  const Step step_;
  std::string stored_;
  std::optional<std::string> unpacked_;
  size_t given_ = 0;
};

}  // namespace

std::unique_ptr<FrameDecoder> CreateBlockDecoder(const Step& step) {
  return std::make_unique<BlockDecoder>(step);
}

}  // namespace feedfs
