#include "views/store/view_changes.h"

#include "base/hash.h"
#include "views/file_set.h"

namespace feedfs {
namespace {

constexpr size_t kExamples = 5;

// A hash of a file's object, and one of its values that the order of rows and columns does not affect.
struct Digest {
  uint64_t object = 0;
  uint64_t values = 0;
};

struct Digested {
  StringList paths;
  std::vector<Digest> files;
};

Result<Digested> DigestView(const std::shared_ptr<Catalog>& view) {
  FEEDFS_ASSIGN(FileSet set, FileSet::Load({{.catalog = view, .top = view->root()}}));
  Digested digested{std::move(set.paths)};
  FEEDFS_TRY(view->ForEachFile(kRootEntry, view->root().end, [&](const Entry& file, std::string_view path) {
    const ObjectRef object = view->ObjectOf(file, path);
    digested.files.push_back(
        {HashTo64(object.key, HashTo64(WithoutCommit(object.version), HashTo64(file.member, object.size)))});
    return true;
  }));
  for (RowId row = 0; row < set.rows(); ++row) {
    uint64_t sum = 0;
    for (const Column& column : set.columns)
      sum += column[row].empty() ? 0 : HashTo64(column[row], HashTo64(column.name));
    digested.files[set.file_of_row[row]].values += HashTo64("", sum);
  }
  return digested;
}

void Count(ViewChange& change, std::string_view path) {
  if (change.files++ < kExamples) change.examples.emplace_back(path);
}

}  // namespace

Result<ViewChanges> CompareViews(const std::shared_ptr<Catalog>& before,
                                 const std::shared_ptr<Catalog>& after) {
  FEEDFS_ASSIGN(const Digested old, DigestView(before));
  FEEDFS_ASSIGN(const Digested now, DigestView(after));
  ViewChanges changes;
  for (size_t i = 0, j = 0; i < old.files.size() || j < now.files.size();) {
    const int order = i == old.files.size()   ? 1
                      : j == now.files.size() ? -1
                                              : old.paths[i].compare(now.paths[j]);
    if (order < 0) {
      Count(changes.removed, old.paths[i]);
    } else if (order > 0) {
      Count(changes.added, now.paths[j]);
    } else if (old.files[i].object != now.files[j].object) {
      Count(changes.changed, now.paths[j]);
    } else if (old.files[i].values != now.files[j].values) {
      Count(changes.relabelled, now.paths[j]);
    }
    i += order <= 0 ? 1 : 0;
    j += order >= 0 ? 1 : 0;
  }
  return changes;
}

}  // namespace feedfs
