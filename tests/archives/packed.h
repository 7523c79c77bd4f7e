// Compressed streams for the tests of archives/.
#pragma once

#include <zlib.h>

#include "archives/codecs/decompressor.h"
#include "base/compression.h"
#include "tests/support/support.h"

namespace feedfs::test {

// Stretches of noise, of zeros, and of copies from up to 32 KiB back.
inline std::string Mixture(Random& random, size_t size) {
  std::string bytes = random.Bytes(1000);
  while (bytes.size() < size) {
    const size_t count = 1 + random.Below(random.OneIn(300) ? 100'000 : 300);
    const size_t back = 1 + random.Below(std::min<size_t>(bytes.size(), 32 * kKiB));
    bytes += random.OneIn(9)   ? std::string(count, '\0')
             : random.OneIn(2) ? random.Bytes(count)
                               : bytes.substr(bytes.size() - back, count);
  }
  return bytes.substr(0, size);
}

inline std::string Gzip(std::string_view bytes, int level) {
  z_stream stream{};
  deflateInit2(&stream, level, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

// In frames of random sizes, or as one.
inline std::string Pack(Codec codec, std::string_view bytes, Random& random, bool frames) {
  std::string packed;
  while (!bytes.empty()) {
    const std::string_view frame = bytes.substr(0, frames ? 1 + random.Below(kMiB) : bytes.size());
    packed += codec == Codec::kZstd ? Compress(frame) : Gzip(frame, static_cast<int>(random.Below(5)));
    bytes.remove_prefix(frame.size());
  }
  return packed;
}

inline std::vector<SeekPoint> PointsOf(const Step& step, std::string_view packed) {
  MemoryStream stream(packed);
  Decompressor decompressor(step, stream);
  std::vector<SeekPoint> points;
  decompressor.NotePoints(points);
  std::string bytes(step.size, '\0');
  Must(decompressor.Read(bytes));
  return points;
}

}  // namespace feedfs::test
