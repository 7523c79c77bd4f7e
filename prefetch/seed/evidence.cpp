#include "prefetch/seed/evidence.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "prefetch/seed/seed_search.h"

namespace feedfs {
namespace {

constexpr size_t kPlace = PairSearch::kSecondPlace;
// A longer one is more likely between two passes than within one.
constexpr float kLongPause = 0.5;

double UsualnessOf(size_t batch) {
  if (batch > kPlace) return 150;  // All of these are alike.
  if (std::has_single_bit(batch)) return batch >= 16 ? 100 : 30;
  if (batch % 16 == 0 || batch % 50 == 0 || batch == 24 || batch == 12) return 10;
  return batch % 4 == 0 || batch % 5 == 0 || batch < 8 ? 2 : 0.5;
}

// For each read but the first: the share of the reader's pauses that are shorter than the one before it.
std::vector<double> RankPauses(const Trace& trace) {
  std::vector<float> sorted(trace.pauses.begin() + 1, trace.pauses.end());
  std::ranges::sort(sorted);
  std::vector<double> ranks(trace.pauses.size());
  for (size_t i = 1; i < ranks.size(); ++i) {
    const auto same = std::ranges::equal_range(sorted, trace.pauses[i]);
    ranks[i] = (static_cast<double>(same.begin() - sorted.begin()) + static_cast<double>(same.size()) / 2) /
               static_cast<double>(sorted.size());
  }
  return ranks;
}

// The logarithm of how much likelier the pauses are with this batch size than with none. A pause after a
// batch is usually among the longest twentieth, though the scheduler makes others as long.
double EvidenceFor(size_t batch, const std::vector<std::vector<double>>& ranks) {
  double sum = 0;
  for (const std::vector<double>& reader : ranks) {
    // Where many pauses follow a batch, they cannot all be among the few longest.
    const double sharpness = std::min(20.0, static_cast<double>(batch));
    for (size_t i = batch; i < reader.size(); i += batch)
      sum += std::log(0.25 + 0.75 * sharpness * std::pow(reader[i], sharpness - 1));
  }
  return sum;
}

std::vector<double> ChancesOfBatchSizes(const std::vector<Trace>& workers) {
  std::vector<std::vector<double>> ranks;
  ranks.reserve(workers.size());
  for (const Trace& worker : workers) ranks.push_back(RankPauses(worker));
  std::vector<double> evidence(kPlace + 2);
  for (size_t batch = 2; batch <= kPlace; ++batch) evidence[batch] = EvidenceFor(batch, ranks);
  const double best = std::ranges::max(evidence);
  // The pauses may mislead, so they are never given the last word.
  constexpr double kDoubt = 0.1;
  std::vector<double> chances(evidence.size());
  double usual = 0;
  double judged = 0;
  for (size_t batch = 1; batch < chances.size(); ++batch) {
    usual += UsualnessOf(batch);
    judged += chances[batch] = UsualnessOf(batch) * std::exp(evidence[batch] - best);
  }
  for (size_t batch = 1; batch < chances.size(); ++batch)
    chances[batch] = (1 - kDoubt) * chances[batch] / judged + kDoubt * UsualnessOf(batch) / usual;
  return chances;
}

}  // namespace

std::optional<uint32_t> EndOfStretch(const Order& order, std::span<const FileNumber> files) {
  std::set<uint32_t> places;
  for (const FileNumber file : files) {
    const std::optional<uint32_t> place = order.PlaceOf(file);
    if (!place) return std::nullopt;
    places.insert(*place);
  }
  // In a short order, any files lie close together by chance.
  if (places.empty() || 4 * places.size() < 3 * files.size() || order.size() < 4 * files.size())
    return std::nullopt;
  return 2 * (*places.rbegin() - *places.begin()) < 3 * places.size() ? std::optional(*places.rbegin())
                                                                      : std::nullopt;
}

std::vector<std::pair<size_t, double>> GuessStarts(const Trace& trace) {
  constexpr size_t kMostStarts = 12;
  // A program may look at a few samples before it trains.
  std::vector<std::pair<size_t, double>> starts = {{0, 0.7}, {1, 0.1}, {2, 0.03}, {3, 0.01}};
  for (size_t i = 1; i < trace.pauses.size() && starts.size() < kMostStarts; ++i) {
    if (trace.pauses[i] > kLongPause) starts.emplace_back(i, 0.1);
  }
  std::erase_if(starts, [&](const auto& start) { return start.first >= trace.files.size(); });
  return starts;
}

std::vector<PairGuess> GuessPairs(const std::vector<Trace>& workers) {
  std::map<std::pair<FileNumber, FileNumber>, double> chances;
  const auto add = [&](FileNumber first, const Trace& reader, size_t read, double chance) {
    if (read < reader.files.size()) chances[{first, reader.files[read]}] += chance;
  };
  // The readers may also be unrelated programs with no workers.
  const double alone = workers.size() == 1 ? 1 : 0.05 / static_cast<double>(workers.size());
  for (const Trace& reader : workers) {
    for (const auto& [start, chance] : GuessStarts(reader))
      add(reader.files[start], reader, start + kPlace, alone * chance);
  }
  const std::vector<double> sizes = workers.size() > 1 ? ChancesOfBatchSizes(workers) : std::vector<double>();
  for (size_t batch = 1; batch < sizes.size(); ++batch) {
    const size_t number = kPlace / batch;
    // Workers that persist need not begin an epoch with the first of them.
    for (size_t first = 0; first < workers.size(); ++first) {
      add(workers[first].files[0], workers[(first + number) % workers.size()],
          number / workers.size() * batch + kPlace % batch,
          sizes[batch] * (first == 0 ? 0.9 : 0.05 / static_cast<double>(workers.size())));
    }
  }
  std::vector<PairGuess> guesses;
  guesses.reserve(chances.size());
  for (const auto& [files, chance] : chances) guesses.push_back({files.first, files.second, chance});
  return guesses;
}

}  // namespace feedfs
