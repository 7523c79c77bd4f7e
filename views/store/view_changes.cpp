#include "views/store/view_changes.h"

#include <algorithm>

#include "base/hash.h"
#include "catalog/file_identity.h"
#include "tables/unicode.h"
#include "views/catalog_labels.h"
#include "views/view.h"

namespace feedfs {
namespace {

struct Digest {
  EntryId entry = 0;
  uint64_t size = 0;
  uint64_t object = 0;  // With its version.
  uint64_t values = 0;  // The order of rows and columns does not affect it.
};

struct Digested {
  StringList paths;
  std::vector<Digest> files;
  bool is_view = false;
  std::set<std::string, std::less<>> class_folders;
};

Result<Digested> DigestView(const Catalog& view) {
  FEEDFS_ASSIGN(const CatalogLabels labels, CatalogLabels::Of(view));
  const StoredValues& values = labels.values();
  const bool has_values = !values.columns.empty();
  Digested digested{.is_view = ViewDescription::Of(view).ok()};
  FEEDFS_TRY(view.ForEachFile(kRootEntry, view.root().end, [&](const Entry& file, std::string_view path) {
    const ObjectRef object = view.ObjectOf(file, path);
    const size_t number = digested.files.size();
    digested.paths.Add(path);
    digested.files.push_back(
        {file.id, file.size,
         HashTo64(object.key, HashTo64(WithoutCommit(object.version), HashTo64(file.member, object.size)))});
    for (RowId row = has_values ? values.first_row[number] : 0;
         has_values && row < values.first_row[number + 1]; ++row) {
      uint64_t sum = 0;
      for (const Column& column : values.columns)
        sum += column[row].empty() ? 0 : HashTo64(column[row], HashTo64(column.name));
      digested.files.back().values += sum == 0 ? 0 : HashTo64("", sum);
    }
    if (const std::string_view folder = labels.ClassFolderOf(path);
        !folder.empty() && !digested.class_folders.contains(folder))
      digested.class_folders.emplace(folder);
    return true;
  }));
  return digested;
}

std::string SayRenumbered(const Digested& old, const Digested& now) {
  const std::vector<std::string_view> before(old.class_folders.begin(), old.class_folders.end());
  const std::vector<std::string_view> after(now.class_folders.begin(), now.class_folders.end());
  std::string example;
  uint64_t moved = 0;
  for (size_t number = 0; number < before.size(); ++number) {
    const auto found = std::ranges::lower_bound(after, before[number]);
    const auto new_number = static_cast<size_t>(found - after.begin());
    if (found == after.end() || *found != before[number] || new_number == number || !MayBeClassFolder(*found))
      continue;
    if (moved++ == 0) example = fmt::format("{} was {} and is now {}", Quoted(*found), number, new_number);
  }
  if (moved == 0) return "";
  return fmt::format(
      "this renumbers {} of the classes, so a model that was trained before gives them wrong labels: for "
      "ImageFolder, {}",
      FormatCount(moved), example);
}

// Whether the listings tell if two files that differ in their object or its version have equal bytes, and if
// so what.
Result<std::optional<bool>> AreKnownEqual(const Catalog& before, const Catalog& after, Comparison::Pair pair,
                                          std::string_view path) {
  FEEDFS_ASSIGN(const Entry one, before.Get(pair.first));
  FEEDFS_ASSIGN(const Entry other, after.Get(pair.second));
  const uint64_t content = IdentifyContent(before, before.info().origins, one, path);
  if (one.size == 0 || (content != 0 && content == IdentifyContent(after, after.info().origins, other, path)))
    return std::optional(true);
  const bool is_one_object = IdentifyFile(before, before.info().origins, one, path) ==
                             IdentifyFile(after, after.info().origins, other, path);
  return is_one_object ? std::optional(false) : std::nullopt;
}

}  // namespace

Result<ViewChanges> CompareViews(const std::shared_ptr<Catalog>& before,
                                 const std::shared_ptr<Catalog>& after, const Comparison& how) {
  FEEDFS_ASSIGN(const Digested old, DigestView(*before));
  FEEDFS_ASSIGN(const Digested now, DigestView(*after));
  ViewChanges changes{.renumbered = SayRenumbered(old, now)};
  const auto count = [&](ViewChange& change, std::string_view path) {
    if (change.files++ < how.examples) change.examples.emplace_back(path);
  };
  const auto judge = [&](size_t i, size_t j, bool is_equal) {
    if (!is_equal) return count(changes.changed, now.paths[j]);
    if (old.files[i].values != now.files[j].values && (!how.are_equal || (old.is_view && now.is_view)))
      count(changes.relabelled, now.paths[j]);
  };
  std::vector<std::pair<size_t, size_t>> open;
  std::vector<Comparison::Pair> pairs;
  for (size_t i = 0, j = 0; i < old.files.size() || j < now.files.size();) {
    const int order = i == old.files.size()   ? 1
                      : j == now.files.size() ? -1
                                              : old.paths[i].compare(now.paths[j]);
    if (order < 0) {
      count(changes.removed, old.paths[i]);
    } else if (order > 0) {
      count(changes.added, now.paths[j]);
    } else if (!how.are_equal || old.files[i].object == now.files[j].object ||
               old.files[i].size != now.files[j].size) {
      judge(i, j, old.files[i].object == now.files[j].object);
    } else {
      const Comparison::Pair pair(old.files[i].entry, now.files[j].entry);
      FEEDFS_ASSIGN(const std::optional<bool> is_equal, AreKnownEqual(*before, *after, pair, now.paths[j]));
      if (is_equal) {
        judge(i, j, *is_equal);
      } else {
        open.emplace_back(i, j);
        pairs.push_back(pair);
      }
    }
    i += order <= 0 ? 1 : 0;
    j += order >= 0 ? 1 : 0;
  }
  if (pairs.empty()) return changes;
  FEEDFS_ASSIGN(const std::vector<bool> equal, how.are_equal(pairs));
  for (size_t k = 0; k < open.size(); ++k) judge(open[k].first, open[k].second, equal[k]);
  for (ViewChange* change : {&changes.changed, &changes.relabelled}) std::ranges::sort(change->examples);
  return changes;
}

}  // namespace feedfs
