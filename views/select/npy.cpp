#include "views/select/npy.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/text.h"
#include "base/units.h"
#include "tables/unicode.h"

namespace feedfs {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr char kOwnByteOrder = std::endian::native == std::endian::little ? '<' : '>';

struct Half {
  explicit operator float() const {
    const uint32_t sign = (bits & 0x8000U) << 16;
    const uint32_t rest = (bits & 0x7fffU) << 13;
    if ((bits & 0x7c00U) == 0x7c00U) return std::bit_cast<float>(sign | rest | 0x7f800000U);
    return std::bit_cast<float>(sign | rest) * 0x1p112F;  // The exponents' biases differ by that.
  }
  uint16_t bits;
};

template <typename Value, bool kSwapped>
void Convert(const char* bytes, size_t count, float* values) {
  for (size_t i = 0; i < count; ++i) {
    std::array<char, sizeof(Value)> raw{};
    std::memcpy(raw.data(), bytes + i * sizeof(Value), sizeof(Value));
    if (kSwapped) std::ranges::reverse(raw);
    values[i] = static_cast<float>(std::bit_cast<Value>(raw));
  }
}

void CopyFloats(const char* bytes, size_t count, float* values) {
  std::memcpy(values, bytes, count * sizeof(float));
}

template <typename Value>
auto ConvertIn(char byte_order) {
  return byte_order == kOwnByteOrder ? Convert<Value, false> : Convert<Value, true>;
}

Status NoMatrix(std::string_view what) { return InvalidError("it is {}", what); }

Status RefuseOtherArrays(std::string_view bytes) {
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with('\x80'))
    return NoMatrix("an .npz, .pt or pickle file; save the one array with numpy.save(FILE, array)");
  if (IsLfsPointer(bytes)) return NoMatrix(std::string(kLfsPointer));
  return NoMatrix("no .npy file; write one with numpy.save, or with 'feedfs embed'");
}

}  // namespace

Matrix::Converter Matrix::ConverterFor(std::string_view type) {
  const char order = type.starts_with('<') || type.starts_with('>') ? type[0] : kOwnByteOrder;
  const std::string_view kind = type.substr(std::min(type.size(), type.find_first_not_of("<>|=")));
  if (kind == "f4") return order == kOwnByteOrder ? CopyFloats : Convert<float, true>;
  if (kind == "f2") return ConvertIn<Half>(order);
  if (kind == "f8") return ConvertIn<double>(order);
  if (kind == "u1" || kind == "b1") return Convert<uint8_t, false>;
  if (kind == "i1") return Convert<int8_t, false>;
  if (kind == "u2") return ConvertIn<uint16_t>(order);
  if (kind == "i2") return ConvertIn<int16_t>(order);
  if (kind == "u4") return ConvertIn<uint32_t>(order);
  if (kind == "i4") return ConvertIn<int32_t>(order);
  if (kind == "u8") return ConvertIn<uint64_t>(order);
  return kind == "i8" ? ConvertIn<int64_t>(order) : nullptr;
}

Result<Matrix> Matrix::Parse(std::string_view bytes) {
  if (!bytes.starts_with(kNpyMagic) || bytes.size() < 12) return RefuseOtherArrays(bytes);
  const size_t header_begins = bytes[6] == 1 ? 10 : 12;
  uint64_t header_size = 0;
  for (size_t i = header_begins; i-- > 8;) header_size = (header_size << 8) | static_cast<uint8_t>(bytes[i]);
  const std::string header(bytes.substr(header_begins, std::min(header_size, kMiB)));
  std::string type;
  std::string by_columns;
  std::string shape;
  if (header.size() != header_size ||
      !RE2::PartialMatch(header, R"(fortran_order['"]\s*:\s*(True|False))", &by_columns) ||
      !RE2::PartialMatch(header, R"(shape['"]\s*:\s*\(([^)]*)\))", &shape)) {
    return NoMatrix("damaged in its header; save it again");
  }
  Matrix matrix;
  if (RE2::PartialMatch(header, R"(descr['"]\s*:\s*['"]([^'"]+))", &type))
    matrix.convert_ = ConverterFor(type);
  if (matrix.convert_ == nullptr)
    return NoMatrix("not an array of plain numbers; save numpy.stack(rows).astype('float32')");
  matrix.value_size_ = type.back() - '0';

  std::vector<uint64_t> sizes;
  for (const std::string_view size : Split(shape, ',')) {
    if (!Trim(size).empty()) sizes.push_back(ParseUnsigned(Trim(size)).value_or(0));
  }
  for (size_t i = 1; i < sizes.size(); ++i)
    matrix.width_ = std::min(matrix.width_ * std::min(sizes[i], kWidestRow + 1), kWidestRow + 1);
  if (sizes.size() < 2 || sizes[0] == 0 || matrix.width_ == 0 || matrix.width_ > kWidestRow) {
    return NoMatrix(fmt::format("of the shape {}; give a row of 1 to {} numbers for each file",
                                Quoted("(" + shape + ")"), FormatCount(kWidestRow)));
  }
  matrix.rows_ = sizes[0];
  matrix.data_ = bytes.substr(header_begins + header_size);
  if (matrix.data_.size() / (matrix.width_ * matrix.value_size_) < matrix.rows_)
    return NoMatrix("cut short; copy or save it again");
  if (by_columns == "True") matrix.Transpose();
  return matrix;
}

void Matrix::Transpose() {
  constexpr uint64_t kBand = 64;
  transposed_.resize(rows_ * width_ * value_size_);
  for (uint64_t first = 0; first < rows_; first += kBand) {
    for (size_t column = 0; column < width_; ++column) {
      for (uint64_t row = first; row < std::min(rows_, first + kBand); ++row) {
        std::memcpy(&transposed_[(row * width_ + column) * value_size_],
                    &data_[(column * rows_ + row) * value_size_], value_size_);
      }
    }
  }
}

void Matrix::Load(uint64_t row, float* values) const {
  const char* data = transposed_.empty() ? data_.data() : transposed_.data();
  convert_(data + row * width_ * value_size_, width_, values);
}

std::string Matrix::HeaderFor(uint64_t rows, uint64_t width) {
  constexpr char kRest = 118;  // Which makes 128 bytes in all.
  const std::string fields = fmt::format("{{'descr': '{}f4', 'fortran_order': False, 'shape': ({}, {}), }}",
                                         kOwnByteOrder, rows, width);
  return std::string(kNpyMagic) + std::string({1, 0, kRest, 0}) + fmt::format("{:<{}}\n", fields, kRest - 1);
}

}  // namespace feedfs
