#include "archives/codecs/inflater.h"

#define ZLIB_CONST
#include <zlib.h>

#include <new>

#include "archives/codecs/byte_stream.h"
#include "base/compression.h"
#include "base/hash.h"

namespace feedfs {
namespace {

constexpr size_t kWindowSize = size_t{1} << MAX_WBITS;
constexpr int kRaw = -MAX_WBITS;
constexpr int kGzipOnly = MAX_WBITS + 16;
constexpr size_t kTrailerSize = 8;
// In z_stream::data_type.
constexpr int kUnusedBits = 7;
constexpr int kInLastBlock = 64;
constexpr int kBetweenBlocks = 128;

// The bits of a block that lie in the last byte of the one before.
struct Bits {
  int count = 0;
  int value = 0;
};

struct Zlib {
  explicit Zlib(int format) {
    if (inflateInit2(&stream, format) != Z_OK) throw std::bad_alloc();
  }
  Zlib(const Zlib&) = delete;
  ~Zlib() { inflateEnd(&stream); }

  void Prime(Bits bits, std::string_view window) {
    inflatePrime(&stream, bits.count, bits.value);
    if (!window.empty() &&
        inflateSetDictionary(&stream, reinterpret_cast<const Bytef*>(window.data()), window.size()) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  int Inflate(std::string_view& in, std::span<char>& out, int flush) {
    stream.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream.avail_in = in.size();
    stream.next_out = reinterpret_cast<Bytef*>(out.data());
    stream.avail_out = out.size();
    const int result = inflate(&stream, flush);
    if (result == Z_MEM_ERROR) throw std::bad_alloc();
    in.remove_prefix(in.size() - stream.avail_in);
    out = out.last(stream.avail_out);
    return result;
  }

  z_stream stream{};
};

// What follows `window`, as far as it can reach. None if `upcoming` ends sooner.
std::optional<std::string> Probe(Bits bits, std::string_view window, std::string_view upcoming) {
  Zlib zlib(kRaw);
  zlib.Prime(bits, window);
  std::string bytes(kWindowSize, '\0');
  std::span<char> out(bytes);
  if (zlib.Inflate(upcoming, out, Z_NO_FLUSH) != Z_STREAM_END && !out.empty()) return std::nullopt;
  return bytes;
}

std::string MadeUpWindow(bool high) {
  std::string window(kWindowSize, '\0');
  for (size_t i = 0; i < kWindowSize; ++i) window[i] = static_cast<char>(high ? (i >> 8) | (~i & 0x80) : i);
  return window;
}

// `window` has kWindowSize bytes.
std::optional<std::string> NeededOf(std::string_view window, Bits bits, std::string_view upcoming) {
  static const std::string low_window = MadeUpWindow(false);
  static const std::string high_window = MadeUpWindow(true);
  const std::optional<std::string> low = Probe(bits, low_window, upcoming);
  const std::optional<std::string> high = low ? Probe(bits, high_window, upcoming) : std::nullopt;
  if (!high) return std::nullopt;
  std::string needed(kWindowSize, '\0');
  for (size_t i = 0; i < kWindowSize; ++i) {
    if ((*low)[i] == (*high)[i]) continue;
    const size_t position =
        static_cast<unsigned char>((*low)[i]) | (static_cast<size_t>((*high)[i] & 0x7f) << 8);
    needed[position] = window[position];
  }
  return needed;
}

// zlib reads a gzip header, and then goes on as for plain deflate, which is the only way that it can resume.
// So the trailer is checked here.
class Inflater : public FrameDecoder {
 public:
  explicit Inflater(bool gzip)
      : gzip_(gzip), phase_(gzip ? Phase::kHeader : Phase::kBody), zlib_(gzip ? kGzipOnly : kRaw) {}

  Status Resume(std::string_view state) {
    Decoder in(state);
    const Bits bits{static_cast<int>(in.Varint() & kUnusedBits), static_cast<int>(in.Varint() & 0xff)};
    crc_ = in.Fixed32();
    size_ = in.Fixed32();
    const std::optional<std::string> window = Decompress(in.rest(), kWindowSize);
    if (!window) return BadArchiveError("a seek point is damaged");
    BeginBody();
    zlib_.Prime(bits, *window);
    return {};
  }

  Result<Event> Run(std::string_view& in, std::span<char>& out) override {
    if (phase_ == Phase::kTrailer) return TakeTrailer(in);
    const std::string_view given = in;
    const std::span<char> room = out;
    const int result = zlib_.Inflate(in, out, Z_BLOCK);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
      return BadArchiveError(zlib_.stream.msg != nullptr ? zlib_.stream.msg : "invalid data");
    if (in.size() < given.size()) last_byte_ = given[given.size() - in.size() - 1];
    if (gzip_) crc_ = Crc32(crc_, {room.data(), room.size() - out.size()});
    size_ += room.size() - out.size();
    if (result == Z_STREAM_END) {
      phase_ = Phase::kTrailer;
      return gzip_ ? TakeTrailer(in) : Event::kFrameEnd;
    }
    if ((zlib_.stream.data_type & kBetweenBlocks) == 0) return Event::kNone;
    if (phase_ == Phase::kBody) return Event::kBlockEnd;
    BeginBody();
    return Event::kNone;
  }

  std::optional<std::string> SaveState(std::string_view upcoming) override {
    if ((zlib_.stream.data_type & kInLastBlock) != 0) return std::nullopt;
    const int unused = zlib_.stream.data_type & kUnusedBits;
    const Bits bits{unused, last_byte_ >> (8 - unused)};
    std::string window(kWindowSize, '\0');
    uInt size = 0;
    inflateGetDictionary(&zlib_.stream, reinterpret_cast<Bytef*>(window.data()), &size);
    window = std::string(kWindowSize - size, '\0') + window.substr(0, size);
    const std::optional<std::string> needed = NeededOf(window, bits, upcoming);
    if (!needed) return std::nullopt;
    return Encoder()
        .Varint(bits.count)
        .Varint(bits.value)
        .Fixed32(crc_)
        .Fixed32(size_)
        .Raw(Compress(*needed))
        .Take();
  }

  uint64_t memory() const override { return 2 * kWindowSize; }

 private:
  enum class Phase { kHeader, kBody, kTrailer };

  void BeginBody() {
    inflateReset2(&zlib_.stream, kRaw);
    phase_ = Phase::kBody;
  }

  Result<Event> TakeTrailer(std::string_view& in) {
    const std::string_view more = in.substr(0, kTrailerSize - trailer_.size());
    trailer_ += more;
    in.remove_prefix(more.size());
    if (trailer_.size() < kTrailerSize) return Event::kNone;
    if (LittleEndian(trailer_, 0, 4) != crc_ || LittleEndian(trailer_, 4, 4) != size_)
      return BadArchiveError("what comes before fails its CRC");
    return Event::kFrameEnd;
  }

  const bool gzip_;
  Phase phase_;
  Zlib zlib_;
  unsigned char last_byte_ = 0;
  uint32_t crc_ = 0;
  uint32_t size_ = 0;  // It wraps, as gzip's does.
  std::string trailer_;
};

}  // namespace

Result<std::unique_ptr<FrameDecoder>> CreateInflater(bool gzip, std::string_view state) {
  auto inflater = std::make_unique<Inflater>(gzip);
  if (!state.empty()) FEEDFS_TRY(inflater->Resume(state));
  return std::unique_ptr<FrameDecoder>(std::move(inflater));
}

}  // namespace feedfs
