#include "base/compression.h"

#include <zstd.h>

#include <memory>
#include <new>

namespace feedfs {

std::string Compress(std::string_view bytes) {
  const size_t bound = ZSTD_compressBound(bytes.size());
  const auto buffer = std::make_unique_for_overwrite<char[]>(bound);
  const size_t size = ZSTD_compress(buffer.get(), bound, bytes.data(), bytes.size(), 1);
  if (ZSTD_isError(size) != 0)
    throw std::bad_alloc();  // With room for the worst case, nothing else can fail.
  return {buffer.get(), size};
}

std::optional<std::string> Decompress(std::string_view frame, uint64_t limit) {
  // No block of a frame inflates by more than this, so a larger size is a lie and need not be allocated.
  constexpr uint64_t kGreatestRatio = 1 << 15;
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > limit || size / kGreatestRatio > frame.size()) return std::nullopt;
  std::string bytes(size, '\0');
  if (ZSTD_decompress(bytes.data(), size, frame.data(), frame.size()) != size) return std::nullopt;
  return bytes;
}

}  // namespace feedfs
