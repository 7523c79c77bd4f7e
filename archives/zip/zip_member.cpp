#include "archives/zip/zip_member.h"

#include <libdeflate.h>

#include "archives/codecs/decompressor.h"
#include "base/hash.h"

namespace feedfs {
namespace {

bool InflateWhole(std::string_view packed, std::string& bytes) {
  thread_local const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)>
      inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return inflater && libdeflate_deflate_decompress(inflater.get(), packed.data(), packed.size(), bytes.data(),
                                                   bytes.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace

Result<uint64_t> SizeOfLocalHeader(std::string_view header, const Step& step) {
  const uint64_t size = kLocalHeaderSize + LittleEndian(header, 26, 2) + LittleEndian(header, 28, 2);
  if (header.size() < kLocalHeaderSize || !header.starts_with("PK\3\4") ||
      size + (step.codec == Codec::kStored ? step.size : 0) > step.length) {
    return BadArchiveError("its header, at offset {} of the zip, is damaged", step.offset);
  }
  return size;
}

Status CheckCrc(uint32_t crc, const Step& step) {
  if (crc == step.crc) return {};
  return BadArchiveError("its data, at offset {} of the zip, fails the CRC", step.offset);
}

Result<std::string> Unzip(const Step& step, std::string_view stored) {
  FEEDFS_ASSIGN(const uint64_t header, SizeOfLocalHeader(stored, step));
  std::string bytes;
  if (step.codec == Codec::kStored) {
    bytes = stored.substr(header, step.size);
  } else {
    bytes.resize(step.size);
    // libdeflate is the faster, and zlib can say what is wrong.
    if (step.codec != Codec::kDeflate || !InflateWhole(stored.substr(header), bytes)) {
      MemoryStream packed(stored);
      FEEDFS_TRY(Decompressor(step, packed).Read(bytes).status());
      return bytes;
    }
  }
  FEEDFS_TRY(CheckCrc(Crc32(0, bytes), step));
  return bytes;
}

}  // namespace feedfs
