#include "views/select/selection.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/units.h"
#include "tables/unicode.h"
#include "views/groups/class_rules.h"
#include "views/join/shared_keys.h"
#include "views/path_checker.h"
#include "views/select/split_parts.h"
#include "views/select/strata.h"
#include "views/sql/query.h"
#include "views/sql/template.h"

namespace feedfs {
namespace {

// A row and the path that it gives.
struct Placement {
  uint64_t prefix;  // The path's first bytes, which settle most comparisons without a look at it.
  uint32_t path;
  RowId row;
  FileId file;
  uint32_t label : 31;
  uint32_t passes : 1;
  uint16_t part_end;
};

uint64_t PrefixOf(std::string_view path) {
  uint64_t prefix = 0;
  for (size_t i = 0; i < sizeof prefix; ++i)
    prefix = (prefix << 8) | (i < path.size() ? static_cast<unsigned char>(path[i]) : 0);
  return prefix;
}

// Sorts by eight bytes at a time, so that each path is fetched once a round and not once a comparison.
void SortByPath(std::span<Placement> placements, const StringList& paths, size_t depth) {
  for (size_t i = 0; i < placements.size(); ++i) {
    paths.LookAhead(i, placements.size(), [&](size_t ahead) { return placements[ahead].path; });
    const std::string_view path = paths[placements[i].path];
    placements[i].prefix = PrefixOf(path.substr(std::min(depth, path.size())));
  }
  const auto order = [](const Placement& placement) { return std::pair(placement.prefix, placement.row); };
  if (!std::ranges::is_sorted(placements, {}, order)) std::ranges::sort(placements, {}, order);
  while (!placements.empty()) {
    const uint64_t prefix = placements.front().prefix;
    const size_t same =
        std::ranges::find_if(placements, [&](const Placement& p) { return p.prefix != prefix; }) -
        placements.begin();
    if (same > 1 && (prefix & 0xff) != 0) SortByPath(placements.first(same), paths, depth + sizeof prefix);
    placements = placements.subspan(same);
  }
}

void PutPathsInOrder(std::vector<Placement>& placements, StringList& paths) {
  if (std::ranges::is_sorted(placements, {}, &Placement::path)) return;
  std::vector<uint32_t> order(placements.size());
  for (uint32_t i = 0; i < placements.size(); ++i) order[i] = std::exchange(placements[i].path, i);
  paths = paths.Gather(order);
}

class Selector {
 public:
  Selector(const FileSet& files, const Recipe& recipe) : files_(files), recipe_(recipe) {}

  Result<Selection> Run(std::span<const uint64_t> split_depths, SelectionInputs aids,
                        const Catalog* previous) {
    FEEDFS_TRY(Filter());
    if (MovesAnnotations(files_, recipe_)) PassOverAnnotations();
    FEEDFS_ASSIGN(layout_,
                  Template::Bind(files_, "--layout", recipe_.layout.empty() ? "{path}" : recipe_.layout,
                                 wanted_, !recipe_.split.empty()));
    // A source that is shown as it is has the classes that it has.
    const bool reshapes = recipe_.Reshapes() || files_.inputs.size() > 1;
    if (reshapes || !files_.shared_keys.empty()) {
      FEEDFS_TRY(Group());
      FEEDFS_TRY(CheckSharedKeys(files_, recipe_, choice_));
    }
    FEEDFS_TRY(Split(split_depths));
    if (reshapes) FEEDFS_TRY(Choose(std::move(aids), previous));
    FEEDFS_ASSIGN(std::vector<Placement> placements, Place());
    SortByPath(placements, selection_.paths, 0);
    PutPathsInOrder(placements, selection_.paths);
    FEEDFS_TRY(Gather(placements));
    if (recipe_.group.empty() && !recipe_.layout.empty()) GroupCopies();
    RankLabels();
    return std::move(selection_);
  }

 private:
  struct LabelTally {
    uint64_t files = 0;
    size_t latest_file = SIZE_MAX;
  };

  Result<std::vector<bool>> RowsThatPass(bool of_samples) const {
    std::vector<bool> rows(files_.rows());
    for (RowId row = 0; row < files_.rows(); ++row)
      rows[row] = files_.files[files_.file_of_row[row]].is_sample() == of_samples;
    for (size_t i = 0; i < recipe_.where.size() && (of_samples || IsIn(true, rows)); ++i) {
      FEEDFS_ASSIGN(rows, TestRows(files_, "--where", recipe_.where[i], rows));
    }
    return rows;
  }

  Status Filter() {
    FEEDFS_ASSIGN(passing_, RowsThatPass(true));
    // One that makes no sense for data.yaml, as "stem < 100" does, is about the samples.
    const Result<std::vector<bool>> others = RowsThatPass(false);
    for (RowId row = 0; row < files_.rows(); ++row) {
      if (others.ok() && (*others)[row]) passing_[row] = true;
      if (passing_[row]) wanted_[files_.file_of_row[row]] = true;
    }
    return {};
  }

  // A filter that takes no annotated sample is after those very files.
  void PassOverAnnotations() {
    const auto is_sample = [&](FileId file) { return files_.files[file].is_sample(); };
    bool has_annotated = false;
    for (FileId file = 0; file < files_.size(); ++file) {
      if (!wanted_[file]) continue;
      selection_.has_only_samples |= is_sample(file);
      has_annotated |= files_.files[file].is_annotated;
      if (files_.files[file].role == FileRole::kAnnotation) selection_.uncut.push_back(file);
    }
    if (has_annotated) selection_.uncut.clear();
    for (RowId row = 0; row < files_.rows() && selection_.has_only_samples; ++row) {
      if (const FileId file = files_.file_of_row[row]; !is_sample(file))
        wanted_[file] = passing_[row] = false;
    }
  }

  // Also drops the rows that a template cannot use, so that the sample's counts hold in the end.
  Status Group() {
    FEEDFS_ASSIGN(
        Template group,
        Template::Bind(files_, "--group", recipe_.group.empty() ? "{dir}/{stem}" : recipe_.group, wanted_));
    keys_.resize(files_.size());
    std::string path;
    std::string value;
    std::string first_value;
    std::string lack;
    for (FileId file = 0; file < files_.size(); ++file) {
      if (!wanted_[file]) continue;
      wanted_[file] = false;
      const Template* unmet = &layout_;
      for (RowId row = files_.first_row[file]; row < files_.first_row[file + 1]; ++row) {
        if (!passing_[row]) continue;
        const bool has_path = recipe_.layout.empty() || layout_.Render(row, path);
        passing_[row] = has_path && group.Render(row, value);
        if (!passing_[row]) {
          unmet = has_path ? &group : &layout_;
        } else if (!wanted_[file]) {
          wanted_[file] = true;
          first_value.swap(value);
          if (!recipe_.group.empty()) keys_[file] = SampleKey(first_value, recipe_.seed);
        } else if (value != first_value) {
          return InvalidError(
              "--group puts {} into both {} and {}; group by a column that has one value a file",
              files_.Describe(file), Quoted(first_value), Quoted(value));
        }
      }
      if (wanted_[file]) continue;
      if (selection_.lacking.empty())
        lack = fmt::format("{} has none for {{{}}}", files_.Describe(file), unmet->missing());
      selection_.lacking.push_back(file);
    }
    if (!lack.empty()) {
      LogWarning("left out {} with no value for a template: {}",
                 FormatCount(selection_.lacking.size(), "file"), lack);
    }
    choice_.groups = DefaultGroups::Of(files_, wanted_);
    for (FileId file = 0; file < files_.size() && recipe_.group.empty(); ++file) {
      if (!wanted_[file]) continue;
      const FileId lead = choice_.groups.lead[file];
      const uint64_t inherited =
          files_.groups.empty() ? 0 : files_.groups[files_.groups[file] != 0 ? file : lead];
      if (inherited == 0) group.Render(files_.first_row[lead], value);
      keys_[file] = SampleKey(inherited != 0 ? Encoder().Fixed64(inherited).Take() : value, recipe_.seed);
    }
    return {};
  }

  Status Split(std::span<const uint64_t> depths) {
    choice_.parts.resize(files_.size());
    if (!recipe_.split.empty()) {
      FEEDFS_ASSIGN(const Splitter splitter, Splitter::Parse(recipe_.split));
      FEEDFS_ASSIGN(choice_.parts, SplitFiles(files_, wanted_, keys_, choice_.groups, splitter, depths));
      parts_ = splitter.names();
    }
    bool all_have_groups = !files_.groups.empty();
    for (FileId file = 0; file < files_.size() && all_have_groups; ++file)
      all_have_groups = files_.groups[file] != 0 || !files_.files[file].is_sample();
    if (all_have_groups || !recipe_.group.empty() || choice_.groups.doubt.empty() ||
        (parts_.size() < 2 && recipe_.sample.empty()))
      return {};
    return InvalidError(choice_.groups.doubt);
  }

  Status Choose(SelectionInputs aids, const Catalog* previous) {
    ClassRules classes(files_, recipe_, layout_, parts_, choice_);
    if (recipe_.Summarises()) {
      // Beforehand too, so that the sample has its full size.
      if (recipe_.uneven_classes == Recipe::UnevenClasses::kDrop) classes.DropUneven();
      aids.cells = classes.CellsToKeep();
      FEEDFS_ASSIGN(wanted_, Summarise(files_, passing_, keys_, recipe_, aids));
    }
    return classes.Enforce(previous);
  }

  Result<std::vector<Placement>> Place() {
    std::vector<Placement> placements;
    placements.reserve(std::ranges::count(wanted_, true));
    selection_.paths.Reserve(placements.capacity(), 2 * files_.paths.bytes());
    std::vector<bool> kept_rows(files_.rows());
    std::vector<bool> used_parts(std::max<size_t>(1, parts_.size()));
    StringList& paths = selection_.paths;
    const bool has_split = layout_.has_split();
    std::string path;
    for (RowId row = 0; row < files_.rows(); ++row) {
      const FileId file = files_.file_of_row[row];
      if (!wanted_[file]) continue;
      if (has_split) layout_.SetSplit(parts_[choice_.parts[file]]);
      if (!layout_.RenderPath(row, path)) continue;
      const bool kept = kept_rows[row] = passing_[row];
      used_parts[choice_.parts[file]] = true;
      if (!IsSpellablePath(path)) {
        if (!kept) continue;
        return InvalidError(
            "--layout would put {} at {}, which is no path inside the view; "
            "mend that value, or leave the file out with --where",
            files_.Describe(file), Quoted(path));
      }
      size_t part_end = has_split ? layout_.split_end() : 0;
      if (!parts_.empty() && !has_split) {
        path.insert(0, 1, '/').insert(0, parts_[choice_.parts[file]]);
        part_end = parts_[choice_.parts[file]].size() + 1;
      }
      if (paths.size() == 0 || paths[paths.size() - 1] != path) paths.Add(path);
      placements.push_back({0, static_cast<uint32_t>(paths.size() - 1), row, file, labels_.Of(row), kept,
                            static_cast<uint16_t>(part_end)});
    }
    FEEDFS_TRY(layout_.CheckSlashes(kept_rows));
    for (size_t part = 0; part < parts_.size() && !placements.empty(); ++part) {
      if (used_parts[part]) continue;
      LogWarning("no sample fell into {}, so it is not shown; give it a larger share, or try another --seed",
                 Quoted(parts_[part]));
    }
    return placements;
  }

  Status Collision(FileId a, FileId b, const std::string& how) const {
    return InvalidError("{} and {} {}; {}", files_.Describe(a), files_.Describe(b), how,
                        recipe_.layout.empty()
                            ? "put each source under a folder with FOLDER=SOURCE"
                            : "give --layout more to tell them apart, such as {dir} or {name}");
  }

  Status Gather(std::span<const Placement> placements) {
    const StringList& paths = selection_.paths;
    PathChecker checker;
    tallies_.resize(labels_.names().size());
    selection_.files.reserve(placements.size());
    selection_.first_row.push_back(0);
    while (!placements.empty()) {
      const std::string_view path = paths[placements.front().path];
      const auto same = placements.first(
          std::ranges::find_if(placements, [&](const Placement& p) { return paths[p.path] != path; }) -
          placements.begin());
      placements = placements.subspan(same.size());
      const auto kept = std::ranges::find_if(same, [&](const Placement& p) { return p.passes; });
      if (kept == same.end()) continue;
      const FileId file = kept->file;
      for (const Placement& placement : same) {
        const FileId other = placement.file;
        FEEDFS_ASSIGN(const bool one, files_.AreOneObject(file, other));
        if (one) AddRow(placement);
        if (!one && placement.passes) return Collision(file, other, "would both be at " + Quoted(path));
      }
      if (const std::optional<size_t> folder = checker.Add(path)) {
        const Selection::Placed& other = selection_.files[*folder];
        return Collision(other.file, file,
                         fmt::format("would make {} both a file and a folder", Quoted(paths[other.path])));
      }
      selection_.files.push_back({file, kept->path,
                                  !recipe_.group.empty()  ? keys_[file].low | 1
                                  : files_.groups.empty() ? 0
                                                          : files_.groups[file],
                                  choice_.parts[file], kept->part_end, files_.files[file].role});
      selection_.first_row.push_back(selection_.rows.size());
    }
    return {};
  }

  // So that a view on top of this one keeps the paths of one file together.
  void GroupCopies() {
    std::vector<bool> seen(files_.size());
    std::vector<bool> repeated(files_.size());
    for (const Selection::Placed& placed : selection_.files) {
      repeated[placed.file] = seen[placed.file];
      seen[placed.file] = true;
    }
    for (Selection::Placed& placed : selection_.files) {
      if (repeated[placed.file] && (files_.groups.empty() || files_.groups[placed.file] == 0))
        placed.group = keys_[placed.file].low | 1;
    }
  }

  // To the file that is about to be added.
  void AddRow(const Placement& placement) {
    selection_.rows.push_back(placement.row);
    if (!files_.files[placement.file].is_sample()) return;
    LabelTally& tally = tallies_[placement.label];
    tally.files +=
        std::exchange(tally.latest_file, selection_.files.size()) != selection_.files.size() ? 1 : 0;
  }

  void RankLabels() {
    for (size_t label = 0; label < tallies_.size(); ++label) {
      if (tallies_[label].files > 0)
        selection_.labels.emplace_back(labels_.names()[label], tallies_[label].files);
    }
    std::ranges::sort(selection_.labels, [](const auto& a, const auto& b) {
      return std::tie(b.second, a.first) < std::tie(a.second, b.first);
    });
  }

  const FileSet& files_;
  const Recipe& recipe_;
  ClassRules::Choice choice_{std::vector(files_.rows(), true), std::vector<bool>(files_.size())};
  std::vector<bool>& passing_ = choice_.passing;
  std::vector<bool>& wanted_ = choice_.wanted;
  std::vector<Hash128>& keys_ = choice_.keys;
  Template layout_;
  LabelNumbers labels_{files_};
  std::vector<LabelTally> tallies_;
  Selection selection_;
  std::vector<std::string>& parts_ = selection_.parts;
};

}  // namespace

bool MovesAnnotations(const FileSet& files, const Recipe& recipe) {
  // Sources that merge may each have a file of one name.
  std::set<std::string_view> folders;
  for (const Input& input : files.inputs) folders.insert(input.folder);
  return recipe.Reshapes() || folders.size() < files.inputs.size();
}

Result<Selection> Select(const FileSet& files, const Recipe& recipe, std::span<const uint64_t> split_depths,
                         SelectionInputs aids, const Catalog* previous) {
  return Selector(files, recipe).Run(split_depths, std::move(aids), previous);
}

}  // namespace feedfs
