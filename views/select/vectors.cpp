#include "views/select/vectors.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/hash.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr size_t kLanes = 16;
constexpr size_t kLargestTile = 4;  // A tile may read past the last vector.

using Floats4 = float __attribute__((vector_size(16)));
using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));

struct Pairing {
  const float* ours;
  size_t our_count;
  const float* theirs;
  size_t their_count;
  size_t stride;
  float* results;
};

// Keeps kLanes running sums for each of kRows times kColumns pairs in registers.
template <typename Floats, bool kDistance, size_t kRows, size_t kColumns>
[[gnu::always_inline]] inline void PairTile(const Pairing& job, size_t row, size_t column) {
  constexpr size_t kWide = sizeof(Floats) / sizeof(float);
  constexpr size_t kParts = kLanes / kWide;
  constexpr size_t kSums = kRows * kColumns * kParts;
  Floats sums[kSums] = {};
  for (size_t at = 0; at < job.stride; at += kLanes) {
#pragma GCC unroll 16
    for (size_t i = 0; i < kSums; ++i) {
      const size_t pair = i / kParts;
      const size_t lane = at + i % kParts * kWide;
      Floats ours;
      Floats theirs;
      std::memcpy(&ours, job.ours + (row + pair / kColumns) * job.stride + lane, sizeof ours);
      std::memcpy(&theirs, job.theirs + (column + pair % kColumns) * job.stride + lane, sizeof theirs);
      sums[i] += kDistance ? (ours - theirs) * (ours - theirs) : ours * theirs;
    }
  }
#pragma GCC unroll 16
  for (size_t pair = 0; pair < kRows * kColumns; ++pair) {
    Floats parts[kParts];
#pragma GCC unroll 4
    for (size_t part = 0; part < kParts; ++part) parts[part] = sums[pair * kParts + part];
    Floats4 quarters[4];
    std::memcpy(quarters, parts, sizeof quarters);
    const Floats4 sum = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
    const size_t ours = row + pair / kColumns;
    const size_t theirs = column + pair % kColumns;
    if (ours < job.our_count && theirs < job.their_count)
      job.results[ours * job.their_count + theirs] = (sum[0] + sum[2]) + (sum[1] + sum[3]);
  }
}

template <typename Floats, bool kDistance, size_t kRows, size_t kColumns>
[[gnu::always_inline]] inline void PairTiles(const Pairing& job) {
  for (size_t column = 0; column < job.their_count; column += kColumns) {
    for (size_t row = 0; row < job.our_count; row += kRows)
      PairTile<Floats, kDistance, kRows, kColumns>(job, row, column);
  }
}

template <typename Floats, size_t kRows, size_t kColumns>
[[gnu::always_inline]] inline void PairAll(const Pairing& job, bool distance) {
  if (distance) return PairTiles<Floats, true, 1, kColumns>(job);
  if (job.their_count == 1) return PairTiles<Floats, false, kRows, 1>(job);
  PairTiles<Floats, false, kRows, kColumns>(job);
}

FEEDFS_TARGET("avx512f") void PairWithAvx512(const Pairing& job, bool distance) {
  PairAll<Floats16, 4, 4>(job, distance);
}
FEEDFS_TARGET("avx2") void PairWithAvx2(const Pairing& job, bool distance) {
  PairAll<Floats8, 2, 2>(job, distance);
}

void Pair(Instructions instructions, const Pairing& job, bool distance) {
  if (instructions == Instructions::kAvx512) return PairWithAvx512(job, distance);
  if (instructions == Instructions::kAvx2) return PairWithAvx2(job, distance);
  PairAll<Floats4, 1, 2>(job, distance);
}

}  // namespace

Vectors::Vectors(const Matrix& matrix, Scale scale)
    : matrix_(matrix), scale_(scale), stride_(RoundUp(matrix.width(), kLanes)) {}

float* Vectors::Append() {
  values_.resize(std::max(values_.size(), (size_ + kLargestTile) * stride_));
  return &values_[size_++ * stride_];
}

void Vectors::Add(uint64_t row) {
  float* values = Append();
  matrix_.Load(row, values);
  if (scale_ == Scale::kAsGiven) return;
  float square = 0;
  Pair(instructions_, {values, 1, values, 1, stride_, &square}, false);
  const float factor = square > 0 ? 1 / std::sqrt(square) : 0;
  for (size_t at = 0; at < stride_; at += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) values[at + lane] *= factor;
  }
}

void Vectors::Add(const Vectors& other, size_t index) {
  std::copy_n(&other.values_[index * stride_], stride_, Append());
}

void Vectors::SquaredDistances(const Vectors& others, Range range, float* distances) const {
  Pair(instructions_,
       {values_.data(), 1, others.values_.data() + range.begin * stride_, range.end - range.begin, stride_,
        distances},
       true);
}

void Vectors::Products(const Vectors& others, Range range, float* products) const {
  Pair(instructions_,
       {values_.data(), size_, others.values_.data() + range.begin * stride_, range.end - range.begin,
        stride_, products},
       false);
}

// The plane is at right angles to the line between two of the points.
void Halve(const Matrix& matrix, Vectors::Scale scale, uint64_t seed, std::span<Point> points) {
  // The matrix is then read in its order.
  std::ranges::sort(points, {}, [](const Point& point) { return std::pair(point.row, point.sample); });
  Vectors poles(matrix, scale);
  const Hash128 lots = HashTo128(std::to_string(points.front().sample), HashTo64("halve", seed));
  const size_t first = lots.high % points.size();
  poles.Add(points[first].row);
  poles.Add(points[(first + 1 + lots.low % std::max<size_t>(1, points.size() - 1)) % points.size()].row);
  std::vector<std::tuple<float, uint32_t, uint32_t>> sides;
  sides.reserve(points.size());
  Vectors one(matrix, scale);
  for (const Point& point : points) {
    one.Clear();
    one.Add(point.row);
    std::array<float, 2> distances{};
    one.SquaredDistances(poles, {0, 2}, distances.data());
    sides.emplace_back(distances[0] - distances[1], point.sample, point.row);
  }
  std::ranges::sort(sides);
  std::ranges::transform(sides, points.begin(), [](const auto& side) {
    return Point{std::get<1>(side), std::get<2>(side)};
  });
}

}  // namespace feedfs
