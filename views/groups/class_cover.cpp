#include "views/groups/class_cover.h"

#include <algorithm>

namespace feedfs {

ClassCover::ClassCover(const FileSet& files, const Samples& samples, const std::vector<uint32_t>& cells) {
  for (RowId row = 0; row < cells.size(); ++row) {
    if (cells[row] == UINT32_MAX) continue;
    places_.emplace_back(samples.of_file[files.file_of_row[row]], cells[row]);
    cells_ = std::max(cells_, cells[row] + 1);
  }
}

bool ClassCover::IsMetBy(const std::vector<bool>& chosen, const std::vector<bool>& offered) const {
  std::vector<bool> filled(cells_);
  for (const auto& [sample, cell] : places_) {
    if (chosen[sample]) filled[cell] = true;
  }
  return std::ranges::all_of(
      places_, [&](const auto& place) { return filled[place.second] || !offered[place.first]; });
}

void ClassCover::Choose(const std::vector<uint32_t>& order,
                        const std::function<uint64_t(uint32_t sample)>& cost, uint64_t room,
                        std::vector<bool>& chosen) const {
  constexpr uint32_t kNowhere = UINT32_MAX;
  std::vector<uint32_t> position(chosen.size(), kNowhere);
  for (uint32_t i = 0; i < order.size(); ++i) position[order[i]] = i;
  std::vector<uint32_t> first(cells_, kNowhere);
  for (const auto& [sample, cell] : places_) first[cell] = std::min(first[cell], position[sample]);

  std::vector<bool> taken(chosen.size());
  const auto take = [&](uint32_t sample) {
    if (taken[sample]) return true;
    if (cost(sample) > room) return false;
    room -= cost(sample);
    taken[sample] = true;
    return true;
  };
  if (!std::ranges::all_of(first, [&](uint32_t i) { return i == kNowhere || take(order[i]); })) return;
  for (size_t i = 0; i < order.size() && take(order[i]); ++i) {
  }
  chosen = std::move(taken);
}

}  // namespace feedfs
