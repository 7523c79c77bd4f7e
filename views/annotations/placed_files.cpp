#include "views/annotations/placed_files.h"

#include <algorithm>
#include <numeric>

#include "catalog/inline_file.h"
#include "tables/unicode.h"
#include "views/path_checker.h"

namespace feedfs {

PlacedFiles::PlacedFiles(const FileSet& files, const Recipe& recipe, Selection& selection, Store store)
    : files_(files),
      selection_(selection),
      store_(std::move(store)),
      has_layout_(!recipe.layout.empty()),
      first_(files.size() + 2),
      by_file_(samples()) {
  for (const Selection::Placed& placed : selection.files) ++first_[placed.file + 2];
  std::partial_sum(first_.begin(), first_.end(), first_.begin());
  bool on_top = !selection.parts.empty();
  for (uint32_t sample = 0; sample < samples(); ++sample) {
    by_file_[first_[selection.files[sample].file + 1]++] = sample;
    if (selection.parts.empty()) parts_.Note(PathOf(sample));
    on_top = on_top && std::ranges::count(PartOf(sample).root, '/') == 1 &&
             Has(PartOf(sample).root, PartOf(sample).name);
    if (on_top && (top_folders_.empty() || *top_folders_.rbegin() != PartOf(sample).root))
      top_folders_.emplace(PartOf(sample).root);
  }
  if (!on_top) top_folders_.clear();
  parts_.Analyse();
}

PlacedFiles::Part PlacedFiles::PartOf(uint32_t sample) const {
  const std::string_view path = PathOf(sample);
  if (selection_.parts.empty()) return {parts_.Of(path), parts_.RootOf(path)};
  const Selection::Placed& placed = selection_.files[sample];
  return {selection_.parts[placed.part], path.substr(0, placed.part_end)};
}

Status PlacedFiles::Add(std::string path, FileId file, FileRole role) {
  if (!IsSpellablePath(path))
    return InvalidError("{} would be at {}, which is too long; give a shorter --layout",
                        files_.Describe(file), Quoted(path));
  added_.push_back({std::move(path), file, role});
  return {};
}

Status PlacedFiles::AddInline(std::string path, FileId file, std::string_view bytes) {
  if (bytes.size() > inline_file::kLargest)
    return InvalidError("{} would be larger than the limit of {}; give fewer sources", Quoted(path),
                        FormatSize(inline_file::kLargest));
  FEEDFS_TRY(Add(std::move(path), file, FileRole::kAnnotation));
  FEEDFS_ASSIGN(std::string version, store_(bytes));
  selection_.inline_files.push_back({std::move(version), bytes.size()});
  added_.back().inline_file = selection_.inline_files.size();
  return {};
}

Result<bool> PlacedFiles::IsRepeat(const Added& earlier, const Added& later) const {
  if (earlier.path != later.path) return false;
  if (earlier.role == FileRole::kAnnotation && later.role == FileRole::kKept &&
      files_.paths[earlier.file] == files_.paths[later.file])
    return true;
  return earlier.inline_file == later.inline_file ? files_.AreOneObject(earlier.file, later.file) : false;
}

Status PlacedFiles::Finish() {
  std::ranges::stable_sort(added_, [](const Added& a, const Added& b) {
    return std::tie(a.path, b.role) < std::tie(b.path, a.role);
  });
  std::vector<Selection::Placed> merged;
  std::vector<RowId> rows;
  std::vector<RowId> first_row = {0};
  PathChecker checker;
  const auto append = [&](const Selection::Placed& placed, std::span<const RowId> own_rows) -> Status {
    const std::string_view path = selection_.paths[placed.path];
    const std::optional<size_t> other = path == checker.last() ? merged.size() - 1 : checker.Add(path);
    if (other) {
      return InvalidError("{} and {} would both be at {}; keep them apart with FOLDER=SOURCE or --layout",
                          files_.Describe(merged[*other].file), files_.Describe(placed.file),
                          Quoted(selection_.paths[merged[*other].path]));
    }
    merged.push_back(placed);
    rows.insert(rows.end(), own_rows.begin(), own_rows.end());
    first_row.push_back(rows.size());
    return {};
  };
  uint32_t sample = 0;
  const auto append_samples = [&](const Added* before) -> Status {
    for (; sample < samples() && (before == nullptr || PathOf(sample) < before->path); ++sample) {
      FEEDFS_TRY(append(selection_.files[sample], RowsOf(sample)));
    }
    return {};
  };
  const Added* latest = nullptr;
  for (const Added& added : added_) {
    FEEDFS_ASSIGN(const bool is_repeat, latest == nullptr ? false : IsRepeat(*latest, added));
    if (is_repeat) continue;
    FEEDFS_TRY(append_samples(latest = &added));
    selection_.paths.Add(added.path);
    FEEDFS_TRY(append({.file = added.file,
                       .path = static_cast<uint32_t>(selection_.paths.size() - 1),
                       .role = added.role,
                       .inline_file = added.inline_file},
                      {&files_.first_row[added.file], 1}));
  }
  FEEDFS_TRY(append_samples(nullptr));
  selection_.files = std::move(merged);
  selection_.rows = std::move(rows);
  selection_.first_row = std::move(first_row);
  return {};
}

}  // namespace feedfs
