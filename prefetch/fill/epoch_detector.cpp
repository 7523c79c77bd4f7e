#include "prefetch/fill/epoch_detector.h"

#include <algorithm>

namespace feedfs {
namespace {

constexpr Duration kMemory = 2min;
// This many reads show that a folder is being read, and not merely strayed into.
constexpr size_t kWellRepresented = 8;
// Less than that, so that one such file does not stand for its folder.
constexpr size_t kWorthOfScattered = 6;

}  // namespace

std::optional<Epoch> EpochDetector::OnFileRead(const Entry& file, TimePoint now, bool is_scattered) {
  while (!reads_.empty() && now - reads_.front().time > kMemory) reads_.pop_front();
  if (std::ranges::find(reads_, file.id, &Read::file) != reads_.end()) return std::nullopt;
  reads_.insert(reads_.end(), is_scattered ? kWorthOfScattered : 1, {file.id, file.parent, now});

  std::optional<Epoch> epoch;
  if (const std::optional<Scope> parent = ThirdSibling()) {
    epoch = {.scopes = {*parent}};
  } else if (reads_.size() < kFilesForEpoch) {
    return std::nullopt;
  } else if (Result<Epoch> judged = Judge(); judged.ok()) {
    epoch = *std::move(judged);
  }
  reads_.clear();
  if (epoch && !epoch->shuffled) {
    for (const Scope& scope : epoch->scopes) {
      if (!scope.shallow && scope.top.id != kRootEntry) chosen_alone_[scope.top.parent].insert(scope.top.id);
    }
  }
  return epoch;
}

std::optional<Scope> EpochDetector::ThirdSibling() const {
  if (reads_.size() < kWellRepresented || chosen_alone_.empty()) return std::nullopt;
  const Result<Lineage> lineage = LineageOf(reads_.back().folder);
  for (size_t depth = lineage.ok() ? lineage->size() - 1 : 0; depth > 0; --depth) {
    const Entry& parent = (*lineage)[depth - 1];
    const Entry& folder = (*lineage)[depth];
    const auto siblings = chosen_alone_.find(parent.id);
    if (siblings == chosen_alone_.end() || siblings->second.size() < 2 ||
        siblings->second.contains(folder.id)) {
      continue;
    }
    const size_t inside =
        std::ranges::count_if(reads_, [&](const Read& read) { return folder.Contains(read.file); });
    if (inside >= kWellRepresented) return Scope{parent};
  }
  return std::nullopt;
}

Result<EpochDetector::Lineage> EpochDetector::LineageOf(EntryId folder) const {
  Lineage lineage;
  do {
    FEEDFS_ASSIGN(const Entry entry, catalog_.Get(lineage.empty() ? folder : lineage.back().parent));
    lineage.push_back(entry);
  } while (lineage.back().id != kRootEntry);
  std::ranges::reverse(lineage);
  return lineage;
}

Result<Epoch> EpochDetector::Judge() const {
  std::vector<Lineage> lineages;
  std::vector<const Lineage*> all;
  lineages.reserve(reads_.size());
  // Workers that go through the files in order interleave, but each read follows closely on some earlier one.
  size_t in_order = 0;
  for (auto read = reads_.begin(); read != reads_.end(); ++read) {
    FEEDFS_ASSIGN(Lineage lineage, LineageOf(read->folder));
    all.push_back(&lineages.emplace_back(std::move(lineage)));
    const auto precedes = [&](const Read& earlier) {
      return earlier.file < read->file && read->file - earlier.file <= 2;
    };
    in_order += std::any_of(reads_.begin(), read, precedes) ? 1 : 0;
  }
  Epoch epoch{.shuffled = 2 * in_order < reads_.size()};
  Descend(all, 0, epoch.scopes);
  return epoch;
}

void EpochDetector::Descend(const std::vector<const Lineage*>& reads, size_t depth,
                            std::vector<Scope>& scopes) const {
  const Entry& folder = (*reads.front())[depth];
  // The files directly inside count as one more child, under the folder's own id.
  std::map<EntryId, std::vector<const Lineage*>> children;
  for (const Lineage* read : reads)
    children[(*read)[std::min(depth + 1, read->size() - 1)].id].push_back(read);
  std::erase_if(children, [](const auto& child) { return child.second.size() < kWellRepresented; });
  size_t concentrated = 0;
  for (const auto& [id, inside] : children) concentrated += inside.size();
  if (10 * concentrated < 9 * reads.size()) return scopes.push_back({folder});
  for (const auto& [id, inside] : children)
    id == folder.id ? scopes.push_back({folder, folder.subfolders > 0}) : Descend(inside, depth + 1, scopes);
}

}  // namespace feedfs
