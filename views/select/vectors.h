// Arithmetic on embeddings. Sums are taken in one fixed order, with no fused operations, so every processor
// gets the same bits and a recipe chooses the same samples everywhere.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/cores.h"
#include "views/select/npy.h"

namespace feedfs {

// Copies of some of a matrix's rows, padded for the vector instructions.
class Vectors {
 public:
  enum class Scale { kAsGiven, kUnitLength };

  // `matrix` must outlive it.
  explicit Vectors(const Matrix& matrix, Scale scale = Scale::kAsGiven);

  void Add(uint64_t row);
  void Add(const Vectors& other, size_t index);
  void Clear() { size_ = 0; }
  size_t size() const { return size_; }

  struct Range {
    size_t begin = 0;
    size_t end = 0;
  };
  // From its first vector to each in that range of `others`.
  void SquaredDistances(const Vectors& others, Range range, float* distances) const;
  // Of each of its vectors with each in that range of `others`, a row for each of its own.
  void Products(const Vectors& others, Range range, float* products) const;

  // For tests. The best by default.
  void Use(Instructions instructions) { instructions_ = instructions; }

 private:
  float* Append();

  const Matrix& matrix_;
  const Scale scale_;
  const size_t stride_;
  Instructions instructions_ = AvailableInstructions().back();
  size_t size_ = 0;
  std::vector<float> values_;
};

// An embedding: whose it is, and its row.
struct Point {
  uint32_t sample = 0;
  uint32_t row = 0;
};

// Reorders `points` so that the two halves lie on either side of a plane, which `seed` chooses. Points that
// are close mostly stay together.
void Halve(const Matrix& matrix, Vectors::Scale scale, uint64_t seed, std::span<Point> points);

}  // namespace feedfs
