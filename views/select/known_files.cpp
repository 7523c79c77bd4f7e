#include "views/select/known_files.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "catalog/file_identity.h"

namespace feedfs {
namespace {

Result<Column> ColumnOfScores(const FileSet& files, const std::string& name, const Scores& scores) {
  Column column(name);
  FileId file = 0;
  FEEDFS_TRY(ForEachIdentity(files.inputs, [&](std::string_view, const Hash128& identity) {
    const std::optional<float> score = scores.Of(identity);
    column.value_of_row.resize(files.first_row[++file],
                               score ? column.AddValue(fmt::to_string(*score)) : Column::kNull);
  }));
  return column;
}

Status ForEachFile(const std::vector<Input>& inputs, const auto& visit) {
  for (const Input& input : inputs) {
    FEEDFS_TRY(input.catalog->ForEachFile(
        input.top.id, input.top.end, [&](const Entry& file, std::string_view path) {
          visit(input, file, path, IdentifyFile(*input.catalog, input.origins, file, path));
          return true;
        }));
  }
  return {};
}

// Gives each file's identity, and one that it shares with its copies in replicas of its store: those with the
// same key and content. That is its own again if its content is not known.
Status ForEachLikeness(const std::vector<Input>& inputs, const auto& visit) {
  return ForEachFile(inputs, [&](const Input& input, const Entry& file, std::string_view path, Hash128 own) {
    const Catalog& catalog = *input.catalog;
    const uint64_t content = file.member.empty() ? IdentifyContent(catalog, input.origins, file, path) : 0;
    visit(own, content == 0 ? own : HashTo128(catalog.ObjectOf(file, path).key, content));
  });
}

}  // namespace

Status ForEachIdentity(const std::vector<Input>& inputs,
                       const std::function<void(std::string_view path, const Hash128& file)>& visit) {
  return ForEachFile(
      inputs, [&](const Input&, const Entry&, std::string_view path, Hash128 own) { visit(path, own); });
}

Result<std::vector<bool>> FindExcluded(const FileSet& files, const std::vector<Input>& views) {
  std::vector<bool> excluded;
  if (views.empty()) return excluded;
  std::vector<Hash128> theirs;
  FEEDFS_TRY(ForEachLikeness(views, [&](const Hash128& file, const Hash128& copy) {
    theirs.push_back(file);
    if (copy != file) theirs.push_back(copy);
  }));
  std::ranges::sort(theirs);
  FEEDFS_TRY(ForEachLikeness(files.inputs, [&](const Hash128& file, const Hash128& copy) {
    excluded.push_back(std::ranges::binary_search(theirs, file) || std::ranges::binary_search(theirs, copy));
  }));
  if (const uint64_t count = std::ranges::count(excluded, true); count > 0) {
    LogInfo("--exclude leaves out {}", FormatCount(count, "file"));
  } else {
    LogWarning("--exclude leaves out nothing; check that its views read from this source");
  }
  return excluded;
}

Status AddReportedScores(FileSet& files, const Recipe& recipe, const ScoreStore& store) {
  for (const std::string& name : store.Names()) {
    Column* old = files.FindColumn(name);
    if (!recipe.Mentions(name) || (old != nullptr && !old->inherited)) continue;
    FEEDFS_ASSIGN(const Scores scores, store.Load(name));
    FEEDFS_ASSIGN(Column column, ColumnOfScores(files, name, scores));
    const uint64_t scored = column.values.size() - 1;
    if (old != nullptr && scored == 0) continue;
    LogInfo("{} is the score that was reported for {} of {}", name, FormatCount(scored),
            FormatCount(files.size(), "file"));
    for (RowId row = 0; old != nullptr && row < files.rows(); ++row) {
      if (!column[row].empty()) old->value_of_row[row] = old->AddValue(column[row]);
    }
    if (old == nullptr) files.columns.push_back(std::move(column));
  }
  return {};
}

}  // namespace feedfs
