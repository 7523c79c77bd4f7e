// The byte encodings of stored records: big-endian integers, which sort, and varints, which are short.
#pragma once

#include <endian.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace feedfs {

class Encoder {
 public:
  Encoder& Fixed32(uint32_t value) { return Fixed(value, 4); }
  Encoder& Fixed64(uint64_t value) { return Fixed(value, 8); }
  Encoder& Varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
    return *this;
  }
  Encoder& Raw(std::string_view bytes) {
    bytes_ += bytes;
    return *this;
  }
  Encoder& String(std::string_view text) { return Varint(text.size()).Raw(text); }

  const std::string& bytes() const { return bytes_; }
  // Leaves it empty.
  std::string Take() { return std::exchange(bytes_, {}); }
  void Reserve(size_t size) { bytes_.reserve(size); }
  void Clear() { bytes_.clear(); }

 private:
  Encoder& Fixed(uint64_t value, int size) {
    const uint64_t big = htobe64(value);
    return Raw({reinterpret_cast<const char*>(&big) + sizeof big - size, static_cast<size_t>(size)});
  }

  std::string bytes_;
};

// Reads what an Encoder wrote. Past the end it yields zeros and empty strings, and ok() turns false.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  uint32_t Fixed32() { return static_cast<uint32_t>(Fixed(4)); }
  uint64_t Fixed64() { return Fixed(8); }
  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = Fixed(1);
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    ok_ = false;
    return 0;
  }
  std::string_view Raw(uint64_t size) {
    if (size > rest_.size()) {
      ok_ = false;
      rest_ = {};
      return {};
    }
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }
  std::string_view String() { return Raw(Varint()); }

  bool ok() const { return ok_; }
  std::string_view rest() const { return rest_; }

 private:
  uint64_t Fixed(int size) {
    uint64_t value = 0;
    for (const unsigned char byte : Raw(size)) value = (value << 8) | byte;
    return value;
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace feedfs
