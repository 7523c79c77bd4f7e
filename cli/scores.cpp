// feedfs scores list, show and rm.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "catalog/file_identity.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "dataset/dataset.h"
#include "views/join/key_match.h"
#include "views/select/known_files.h"

namespace feedfs {

Status RunScoresList(const ScoresArguments& arguments) {
  FEEDFS_ASSIGN(const ScoreStore store, ScoreStore::Locate(arguments.dataset.data_dir));
  nlohmann::ordered_json reports = nlohmann::ordered_json::array();
  for (const std::string& name : store.Names()) {
    FEEDFS_ASSIGN(const Scores scores, store.Load(name));
    reports.push_back({{"name", name}, {"files", scores.all().size()}});
    if (!arguments.json) fmt::print("{:<16}  {}\n", name, FormatCount(scores.all().size(), "file"));
  }
  if (arguments.json) PrintJson(reports);
  if (!arguments.json && reports.empty())
    LogInfo("there are no scores in " + store.directory() + "; feedfs.Scores reports them from Python");
  return {};
}

Status RunScoresShow(const ScoresArguments& arguments) {
  FEEDFS_ASSIGN(const ScoreStore store, ScoreStore::Locate(arguments.dataset.data_dir));
  FEEDFS_ASSIGN(const Scores scores, store.Load(arguments.name));
  FEEDFS_ASSIGN(Recipe recipe, RecipeOf(arguments.dataset));
  FEEDFS_ASSIGN(const auto dataset, Dataset::Load(std::move(recipe), arguments.dataset));
  uint64_t shown = 0;
  fmt::print("path,{}\n", arguments.name);
  FEEDFS_TRY(ForEachIdentity({{.catalog = dataset->loaded().catalog,
                               .top = dataset->catalog().root(),
                               .origins = dataset->loaded().origins}},
                             [&](std::string_view path, const Hash128& file) {
                               const std::optional<float> score = scores.Of(file);
                               if (score) fmt::print("{},{}\n", CsvKeyOf(path), *score);
                               shown += score ? 1 : 0;
                             }));
  if (shown == 0)
    LogWarning("none of these files has a {}; give the source and the endpoint that were mounted",
               arguments.name);
  return {};
}

Status RunScoresRemove(const ScoresArguments& arguments) {
  FEEDFS_ASSIGN(const ScoreStore store, ScoreStore::Locate(arguments.dataset.data_dir));
  FEEDFS_TRY(store.Remove(arguments.name));
  fmt::print("Removed {}.\n", arguments.name);
  return {};
}

}  // namespace feedfs
