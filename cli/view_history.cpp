// feedfs view log, prune and diff.
#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "dataset/compare_sources.h"
#include "dataset/stored_views.h"
#include "views/store/view_store.h"
#include "views/view.h"

namespace feedfs {
namespace {

// `previous` is the version before it that is kept, if that can be read, and becomes this one.
Result<nlohmann::ordered_json> DescribeVersion(const ViewStore& store, const ViewStore::Version& version,
                                               std::shared_ptr<Catalog>& previous) {
  FEEDFS_ASSIGN(const std::shared_ptr<Catalog> view, store.Open(version.name));
  FEEDFS_ASSIGN(const ViewDescription description, ViewDescription::Of(*view));
  FEEDFS_ASSIGN(const std::string digest, view->Digest());
  nlohmann::ordered_json report = {{"files", view->root().files},
                                   {"bytes", view->root().size},
                                   {"listed_at", view->info().listed_at / 1000},
                                   {"digest", digest},
                                   {"recipe", fmt::format("{}", fmt::join(description.recipe.Spell(), " "))}};
  if (const std::shared_ptr<Catalog> before = std::exchange(previous, view)) {
    FEEDFS_ASSIGN(const ViewChanges changes, CompareViews(before, view));
    report.update({{"added", changes.added.files},
                   {"removed", changes.removed.files},
                   {"changed", changes.changed.files + changes.relabelled.files}});
  }
  return report;
}

void PrintVersions(const nlohmann::ordered_json& versions) {
  const auto print = [](const auto&... cells) {
    fmt::print("{:>7}  {:<16}  {:>11}  {:>10}  {}\n", cells...);
  };
  print("VERSION", "SAVED", "FILES", "SIZE", "CHANGES");
  std::string recipe;
  for (const nlohmann::ordered_json& version : versions) {
    const time_t saved_at = version.at("saved_at");
    tm local{};
    localtime_r(&saved_at, &local);
    const std::string saved = fmt::format("{:%Y-%m-%d %H:%M}", local);
    const uint64_t number = version.at("version");
    if (version.contains("problem")) {
      print(number, saved, "?", "?", Printable(version.at("problem").get<std::string>()));
      continue;
    }
    std::vector<std::string> changes;
    for (const char* kind : {"added", "removed", "changed"}) {
      if (version.value(kind, 0) != 0)
        changes.push_back(fmt::format("{} {}", FormatCount(version.at(kind)), kind));
    }
    if (version.at("recipe") != recipe) changes.push_back(Printable(recipe = version.at("recipe")));
    print(number, saved, FormatCount(version.at("files")), FormatSize(version.at("bytes")),
          fmt::format("{}", fmt::join(changes, ", ")));
  }
}

}  // namespace

Status RunViewLog(const ViewArguments& arguments) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(arguments.dataset.data_dir));
  FEEDFS_ASSIGN(const std::vector<ViewStore::Version> versions, store.VersionsOf(arguments.name));
  auto reports = nlohmann::ordered_json::array();
  std::shared_ptr<Catalog> previous;
  for (const ViewStore::Version& version : versions) {
    const Result<nlohmann::ordered_json> report = DescribeVersion(store, version, previous);
    reports.push_back({{"version", version.number}, {"saved_at", version.saved_at}});
    reports.back().update(report.ok() ? *report
                                      : nlohmann::ordered_json{{"problem", report.status().message()}});
  }
  arguments.json ? PrintJson(reports) : PrintVersions(reports);
  return {};
}

Status RunViewPrune(const ViewArguments& arguments) {
  FEEDFS_ASSIGN(const uint64_t removed, PruneView(arguments.dataset, arguments.name, arguments.last));
  fmt::print("Removed {} of {}.\n", FormatCount(removed, "earlier version"), arguments.name);
  return {};
}

Status RunViewDiff(const ViewArguments& arguments) {
  FEEDFS_ASSIGN(const ViewChanges changes,
                CompareSources(arguments.dataset, arguments.name, arguments.other));
  if (!changes.renumbered.empty()) LogWarning(changes.renumbered);
  if (arguments.json) {
    std::vector<std::string> changed;
    std::ranges::merge(changes.changed.examples, changes.relabelled.examples, std::back_inserter(changed));
    PrintJson(nlohmann::ordered_json{{"added", changes.added.examples},
                                     {"removed", changes.removed.examples},
                                     {"changed", changed},
                                     {"relabelled", changes.relabelled.examples}});
    return {};
  }
  for (const auto& [word, change] : {std::pair("added", &changes.added),
                                     {"removed", &changes.removed},
                                     {"changed", &changes.changed},
                                     {"relabelled", &changes.relabelled}}) {
    for (const std::string& path : change->examples) fmt::print("{:<10}  {}\n", word, Printable(path));
  }
  if (changes.empty()) LogInfo("they have the same files");
  return {};
}

}  // namespace feedfs
