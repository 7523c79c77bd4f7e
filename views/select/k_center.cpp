#include "views/select/k_center.h"

#include <algorithm>
#include <array>
#include <limits>
#include <queue>

namespace feedfs {
namespace {

// With fewer, the work grows only as the points do, and the cells' borders would decide too much.
constexpr size_t kFewestCentresToCut = 2048;
// Marks the centres while they are cut along with the points.
constexpr uint32_t kCentre = UINT32_MAX;

struct Pick {
  float distance = std::numeric_limits<float>::infinity();  // Squared, from the first `compared` centres.
  Point point;
  uint32_t compared = 0;

  bool operator<(const Pick& other) const {
    return std::pair(distance, other.point.sample) < std::pair(other.distance, point.sample);
  }
};

struct TraversedCell {
  size_t whole = 0;
  Traversal part;
  std::vector<Pick> picks;
};

std::vector<Pick> Traverse(const Matrix& matrix, const Traversal& traversal) {
  Vectors centres(matrix);
  for (const Point& centre : traversal.centres) centres.Add(centre.row);
  std::priority_queue<Pick> farthest;
  for (const Point& point : traversal.points) farthest.push({.point = point});
  std::vector<Pick> picks;
  Vectors one(matrix);
  std::array<float, 32> distances{};
  while (picks.size() < traversal.count && !farthest.empty()) {
    Pick pick = farthest.top();
    farthest.pop();
    one.Clear();
    one.Add(pick.point.row);
    const auto leads = [&] { return farthest.empty() || farthest.top() < pick; };
    while (pick.compared < centres.size() && leads()) {
      const size_t count = std::min(distances.size(), centres.size() - pick.compared);
      one.SquaredDistances(centres, {pick.compared, pick.compared + count}, distances.data());
      pick.distance = std::min(pick.distance, std::ranges::min(std::span(distances).first(count)));
      pick.compared += count;
    }
    if (leads()) {
      picks.push_back(pick);
      centres.Add(one, 0);
    } else {
      farthest.push(pick);
    }
  }
  return picks;
}

void Cut(const Matrix& matrix, size_t whole, Traversal traversal, double most_work,
         std::vector<TraversedCell>& cells) {
  const size_t size = traversal.points.size();
  const uint64_t centres = traversal.count + traversal.centres.size();
  if (traversal.count == 0) return;
  if (centres <= kFewestCentresToCut ||
      static_cast<double>(size * centres) * static_cast<double>(matrix.width()) <= most_work)
    return cells.push_back({whole, std::move(traversal), {}});
  std::vector<Point> all = std::move(traversal.points);
  for (const Point& centre : traversal.centres) all.push_back({kCentre, centre.row});
  Halve(matrix, Vectors::Scale::kAsGiven, cells.size(), all);
  std::array<Traversal, 2> halves;
  for (size_t i = 0; i < all.size(); ++i) {
    Traversal& half = halves[2 * i / all.size()];
    (all[i].sample == kCentre ? half.centres : half.points).push_back(all[i]);
  }
  for (Traversal& half : halves) {
    half.count = (traversal.count * half.points.size() + size - 1) / size;
    Cut(matrix, whole, std::move(half), most_work, cells);
  }
}

}  // namespace

std::vector<std::vector<uint32_t>> TraverseFarthestFirst(const Matrix& matrix,
                                                         std::vector<Traversal> traversals,
                                                         double most_work) {
  std::vector<uint64_t> counts;
  std::vector<TraversedCell> cells;
  for (Traversal& traversal : traversals) {
    counts.push_back(traversal.count = std::min<uint64_t>(traversal.count, traversal.points.size()));
    const size_t first = cells.size();
    Cut(matrix, counts.size() - 1, std::move(traversal), most_work, cells);
    // A cell whose points lie far apart is to get more than its share.
    for (size_t i = first; cells.size() > first + 1 && i < cells.size(); ++i)
      cells[i].part.count += cells[i].part.count / 2;
  }
  RunOnCores(cells.size(), [&](size_t i) { cells[i].picks = Traverse(matrix, cells[i].part); });

  std::vector<std::vector<Pick>> merged(counts.size());
  for (const TraversedCell& cell : cells)
    std::ranges::copy(cell.picks, std::back_inserter(merged[cell.whole]));
  std::vector<std::vector<uint32_t>> samples(counts.size());
  for (size_t i = 0; i < counts.size(); ++i) {
    std::sort(merged[i].rbegin(), merged[i].rend());
    for (const Pick& pick : std::span(merged[i]).first(counts[i])) samples[i].push_back(pick.point.sample);
  }
  return samples;
}

}  // namespace feedfs
