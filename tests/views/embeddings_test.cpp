#include <cmath>
#include <numeric>

#include "tests/support/support.h"
#include "views/select/k_center.h"
#include "views/select/near_duplicates.h"

namespace feedfs::test {
namespace {

struct Cloud {
  // Whole numbers, whose sums are exact, in clumps.
  Cloud(Random& random, size_t count, size_t width, uint64_t clumps, uint64_t spread) {
    std::vector<std::vector<float>> middles(clumps, std::vector<float>(width));
    for (std::vector<float>& middle : middles)
      std::ranges::generate(middle, [&] { return random.Below(201) - 100.0F; });
    bytes = Matrix::HeaderFor(count, width);
    for (uint32_t i = 0; i < count; ++i) {
      for (float& value : rows.emplace_back(random.Pick(middles)))
        value += static_cast<float>(random.Below(spread));
      bytes.append(reinterpret_cast<const char*>(rows[i].data()), width * sizeof(float));
      points.push_back({i, i});
    }
    matrix = Must(Matrix::Parse(bytes));
  }

  double Dot(size_t a, size_t b) const {
    return std::inner_product(rows[a].begin(), rows[a].end(), rows[b].begin(), 0.0);
  }
  double Apart(size_t a, size_t b) const { return Dot(a, a) + Dot(b, b) - 2 * Dot(a, b); }
  double Cosine(size_t a, size_t b) const { return Dot(a, b) / std::sqrt(Dot(a, a) * Dot(b, b)); }

  std::vector<std::vector<float>> rows;
  std::vector<Point> points;
  std::string bytes;
  Matrix matrix;
};

TEST(Vectors, EveryProcessorGetsTheSameBits) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed);
    const size_t count = 1 + random.Below(11);
    const Cloud cloud(random, count, 1 + random.Below(70), 5, 30);
    std::vector<std::vector<float>> results;
    for (const Instructions instructions : AvailableInstructions()) {
      Vectors vectors(cloud.matrix, Vectors::Scale::kUnitLength);
      vectors.Use(instructions);
      for (size_t row = 0; row < count; ++row) vectors.Add(row);
      std::vector<float>& result = results.emplace_back(count * count + count);
      vectors.Products(vectors, {0, count}, result.data());
      vectors.SquaredDistances(vectors, {0, count}, &result[count * count]);
      ASSERT_EQ(result, results.front()) << seed;
    }
    for (size_t i = 0; i < count * count; ++i)
      ASSERT_NEAR(results[0][i], cloud.Cosine(i / count, i % count), 1e-5);
    for (size_t i = 0; i < count; ++i)
      ASSERT_NEAR(results[0][count * count + i], 2 - 2 * cloud.Cosine(0, i), 1e-5);
  }
}

TEST(KCenter, AgreesWithThePlainAlgorithm) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    Random random(seed);
    const Cloud cloud(random, 20 + random.Below(100), 1 + random.Below(20), 6, 1 + random.Below(9));
    const auto border = cloud.points.begin() + static_cast<ptrdiff_t>(seed % 3 * 5);
    const Traversal traversal{
        {border, cloud.points.end()}, {cloud.points.begin(), border}, random.Below(130)};
    std::vector<double> nearest(cloud.rows.size(), INFINITY);
    const auto take = [&](size_t centre) {
      for (size_t i = 0; i < nearest.size(); ++i)
        nearest[i] = i == centre ? -1 : std::min(nearest[i], cloud.Apart(i, centre));
    };
    for (const Point& centre : traversal.centres) take(centre.row);
    std::vector<uint32_t> expected;
    while (expected.size() < std::min(traversal.count, traversal.points.size()))
      take(expected.emplace_back(std::ranges::max_element(nearest) - nearest.begin()));
    ASSERT_EQ(TraverseFarthestFirst(cloud.matrix, {traversal})[0], expected) << seed;
  }
}

TEST(KCenter, InCellsItStillReachesEveryClump) {
  Random random(1);
  const Cloud cloud(random, 9000, 8, 1500, 2);
  const std::vector<uint32_t> picks = TraverseFarthestFirst(cloud.matrix, {{cloud.points, {}, 4200}}, 0)[0];
  ASSERT_EQ(std::set(picks.begin(), picks.end()).size(), 4200);
  EXPECT_NE(picks, TraverseFarthestFirst(cloud.matrix, {{cloud.points, {}, 4200}})[0]);
  for (size_t i = 0; i < cloud.rows.size(); i += 41)
    ASSERT_TRUE(std::ranges::any_of(picks, [&](uint32_t pick) { return cloud.Apart(i, pick) <= 8; })) << i;
}

TEST(NearDuplicates, AgreeWithThePlainAlgorithm) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    Random random(seed);
    const Cloud cloud(random, 1 + random.Below(500), 12, 150, 40);
    std::vector<bool> fixed(cloud.rows.size());
    std::vector<size_t> kept;
    for (size_t i = 0; i < fixed.size(); ++i) {
      fixed[i] = random.OneIn(10);
      if (fixed[i]) kept.push_back(i);
    }
    std::vector<bool> expected(fixed.size());
    for (size_t i = 0; i < fixed.size(); ++i) {
      expected[i] = !fixed[i] && std::ranges::any_of(kept, [&](size_t other) {
        return cloud.Cosine(i, other) >= 0.95 - 1e-5;
      });
      if (!fixed[i] && !expected[i]) kept.push_back(i);
    }
    ASSERT_EQ(FindNearDuplicates(cloud.matrix, cloud.points, fixed, 0.95F), expected) << seed;
  }
}

TEST(NearDuplicates, InCellsMostAreFoundAndEachLeavesATwin) {
  Random random(2);
  const Cloud cloud(random, 2500, 32, 2000, 20);
  const std::vector<bool> none(cloud.rows.size());
  const std::vector<bool> found = FindNearDuplicates(cloud.matrix, cloud.points, none, 0.97F, 0);
  const auto all = std::ranges::count(FindNearDuplicates(cloud.matrix, cloud.points, none, 0.97F), true);
  EXPECT_GT(all, 900);
  EXPECT_GT(std::ranges::count(found, true), 0.95 * all);
  for (size_t i = 0; i < found.size(); i += 17) {
    const auto is_twin = [&](const Point& other) {
      return !found[other.row] && cloud.Cosine(i, other.row) > 0.9699;
    };
    ASSERT_TRUE(std::ranges::any_of(cloud.points, is_twin)) << i;
  }
}

}  // namespace
}  // namespace feedfs::test
