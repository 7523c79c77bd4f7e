#include "views/select/near_duplicates.h"

#include <algorithm>

#include "base/hash.h"
#include "base/log.h"

namespace feedfs {
namespace {

constexpr Vectors::Scale kUnit = Vectors::Scale::kUnitLength;
constexpr size_t kCuts = 12;
constexpr size_t kLargestCell = 1024;
// Rounding leaves a vector's product with itself about this far from 1.
constexpr float kRounding = 1e-5F;
constexpr size_t kBlock = 64;
constexpr uint32_t kNoTwin = UINT32_MAX;

enum class Fate : uint8_t { kOpen, kStays, kGoes };

// Threads may share it for different points.
class Sweeper {
 public:
  Sweeper(const Matrix& matrix, float similarity, std::vector<Fate>& fates)
      : matrix_(matrix), least_(similarity - kRounding), fates_(fates) {}

  // Compares all pairs of `points`, `blocks` blocks at once.
  void Sweep(std::span<Point> points, size_t blocks) const {
    std::ranges::sort(points, {}, [&](const Point& point) {
      return std::pair(fates_[point.sample] != Fate::kStays, point.sample);
    });
    Kept kept{Vectors(matrix_, kUnit), {}};
    while (!points.empty()) {
      std::vector<Block> round;
      for (; round.size() < blocks && !points.empty(); points = points.subspan(round.back().points.size()))
        round.push_back({points.first(std::min(kBlock, points.size())), Vectors(matrix_, kUnit), {}});
      const size_t before = kept.samples.size();
      const auto compare = [&](size_t i) {
        for (const Point& point : round[i].points) round[i].vectors.Add(point.row);
        round[i].twins.assign(round[i].points.size(), kNoTwin);
        FindTwins(round[i], kept, 0);
      };
      blocks == 1 ? compare(0) : RunOnCores(round.size(), compare);
      for (Block& block : round) {
        FindTwins(block, kept, before);
        Settle(block, kept);
      }
    }
  }

 private:
  struct Kept {
    Vectors vectors;
    std::vector<uint32_t> samples;
  };
  struct Block {
    std::span<Point> points;
    Vectors vectors;
    std::vector<uint32_t> twins;
  };

  void FindTwins(Block& block, const Kept& kept, size_t first) const {
    std::vector<float> products(kBlock * kBlock);
    for (; first < kept.samples.size(); first += kBlock) {
      const size_t count = std::min(kBlock, kept.samples.size() - first);
      block.vectors.Products(kept.vectors, {first, first + count}, products.data());
      for (size_t i = 0; i < block.points.size() * count; ++i) {
        if (products[i] >= least_ && block.twins[i / count] == kNoTwin)
          block.twins[i / count] = kept.samples[first + i % count];
      }
    }
  }

  void Settle(Block& block, Kept& kept) const {
    const size_t count = block.points.size();
    std::vector<float> products(count * count);
    block.vectors.Products(block.vectors, {0, count}, products.data());
    for (size_t i = 0; i < count; ++i) {
      const uint32_t sample = block.points[i].sample;
      if (block.twins[i] != kNoTwin && fates_[sample] == Fate::kOpen) {
        fates_[sample] = Fate::kGoes;
        fates_[block.twins[i]] = Fate::kStays;
        continue;
      }
      kept.vectors.Add(block.vectors, i);
      kept.samples.push_back(sample);
      for (size_t later = i + 1; later < count; ++later) {
        if (products[i * count + later] >= least_ && block.twins[later] == kNoTwin)
          block.twins[later] = sample;
      }
    }
  }

  const Matrix& matrix_;
  const float least_;
  std::vector<Fate>& fates_;
};

// Thousands of one placeholder would fill several cells, each of which would keep one.
void RemoveEqualRows(const Matrix& matrix, const std::vector<Point>& points, std::vector<Fate>& fates) {
  std::vector<std::tuple<Hash128, bool, uint32_t>> hashes;
  std::vector<float> row(matrix.width());
  for (const Point& point : points) {
    matrix.Load(point.row, row.data());
    if (std::ranges::all_of(row, [](float value) { return value == 0; })) continue;  // It has no angle.
    hashes.emplace_back(HashTo128({reinterpret_cast<const char*>(row.data()), row.size() * sizeof(float)}),
                        fates[point.sample] != Fate::kStays, point.sample);
  }
  std::ranges::sort(hashes);
  for (size_t i = 1, first = 0; i < hashes.size(); ++i) {
    const auto& [hash, is_open, sample] = hashes[i];
    if (hash != std::get<0>(hashes[first])) {
      first = i;
    } else if (is_open) {
      fates[sample] = Fate::kGoes;
      fates[std::get<2>(hashes[first])] = Fate::kStays;
    }
  }
}

std::vector<std::span<Point>> CutIntoCells(const Matrix& matrix, std::span<Point> points, uint64_t seed) {
  std::vector<std::span<Point>> cells = {points};
  while (cells.back().size() > kLargestCell) {
    std::vector<std::span<Point>> halves(2 * cells.size());
    RunOnCores(cells.size(), [&](size_t i) {
      Halve(matrix, kUnit, seed * points.size() + cells.size(), cells[i]);
      halves[2 * i] = cells[i].first(cells[i].size() / 2);
      halves[2 * i + 1] = cells[i].subspan(cells[i].size() / 2);
    });
    cells = std::move(halves);
  }
  return cells;
}

}  // namespace

std::vector<bool> FindNearDuplicates(const Matrix& matrix, std::vector<Point> points,
                                     const std::vector<bool>& fixed, float similarity, double most_work) {
  std::vector<Fate> fates(fixed.size());
  std::ranges::transform(fixed, fates.begin(), [](bool stays) { return stays ? Fate::kStays : Fate::kOpen; });
  const Sweeper sweeper(matrix, similarity, fates);
  const auto count = static_cast<double>(points.size());
  const bool exact = count * count / 2 * static_cast<double>(matrix.width()) <= most_work;
  if (exact) {
    sweeper.Sweep(points, 2 * UsableCores());
  } else {
    LogInfo("--dedup cannot compare all pairs of so many, so a few near-duplicates may stay");
    RemoveEqualRows(matrix, points, fates);
    for (uint64_t cut = 0; cut < kCuts; ++cut) {
      std::erase_if(points, [&](const Point& point) { return fates[point.sample] == Fate::kGoes; });
      const std::vector<std::span<Point>> cells = CutIntoCells(matrix, points, cut);
      RunOnCores(cells.size(), [&](size_t i) { sweeper.Sweep(cells[i], 1); });
    }
  }
  std::vector<bool> duplicates;
  for (const Fate fate : fates) duplicates.push_back(fate == Fate::kGoes);
  return duplicates;
}

}  // namespace feedfs
