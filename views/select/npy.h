// NumPy's .npy files, as tables of numbers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace feedfs {

inline constexpr uint64_t kWidestRow = 65536;

// Rows of floats or integers of any size, byte order or layout. Further dimensions count as columns.
class Matrix {
 public:
  // `bytes` must outlive it. A failure's message says what the file is, and what to do.
  static Result<Matrix> Parse(std::string_view bytes);
  // What precedes such rows of this machine's floats. Its size is always the same.
  static std::string HeaderFor(uint64_t rows, uint64_t width);

  uint64_t rows() const { return rows_; }
  size_t width() const { return width_; }
  // Thread-safe.
  void Load(uint64_t row, float* values) const;

 private:
  using Converter = void (*)(const char* bytes, size_t count, float* values);
  static Converter ConverterFor(std::string_view type);
  void Transpose();

  uint64_t rows_ = 0;
  size_t width_ = 1;
  size_t value_size_ = 0;
  Converter convert_ = nullptr;
  std::string_view data_;
  std::vector<char> transposed_;  // In place of data_, if that goes by columns.
};

}  // namespace feedfs
