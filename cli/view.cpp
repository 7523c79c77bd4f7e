// feedfs view create, refresh, rm, export and import: the commands that change or carry views.
#include <fmt/ranges.h>

#include "backends/web/web_source.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/changes_text.h"
#include "cli/commands.h"
#include "dataset/origin_text.h"
#include "dataset/stored_views.h"
#include "views/store/view_store.h"

namespace feedfs {
namespace {

void PrintSummary(const char* verb, const std::string& name, const Catalog& view) {
  fmt::print("{} {}: {}, {}.\n", verb, name, FormatCount(view.root().files, "file"),
             FormatSize(view.root().size));
}

Status PrintEarlierVersion(const DatasetConfig& config, const std::string& name) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(config.data_dir));
  FEEDFS_ASSIGN(const std::vector<ViewStore::Version> versions, store.VersionsOf(name));
  if (versions.size() > 1)
    fmt::print("This is version {}. The one before is kept as view://{}.\n", versions.back().number,
               versions[versions.size() - 2].name);
  return {};
}

}  // namespace

Status RunViewCreate(const ViewArguments& arguments) {
  FEEDFS_ASSIGN(const auto view, CreateView(arguments.dataset, arguments.name, arguments.force));
  PrintSummary("Created", arguments.name, *view);
  if (arguments.force) FEEDFS_TRY(PrintEarlierVersion(arguments.dataset, arguments.name));
  for (const Origin& origin : view->info().origins) {
    if (!Has(origin.address.name, kQueryMark)) continue;
    LogWarning(
        "a URL's query may be a secret and is not stored, so the view can be read only in a mount of that "
        "URL; to mount it by itself, put the URL in a file and make the view from @FILE");
    break;
  }
  fmt::print("Mount it as view://{0}, or find it at .views/{0} in a mount of its source.\n", arguments.name);
  return {};
}

Status RunViewRefresh(const ViewArguments& arguments) {
  ViewChanges changes;
  FEEDFS_ASSIGN(const auto after, RefreshView(arguments.dataset, arguments.name, changes));
  PrintSummary("Refreshed", arguments.name, *after);
  if (changes.empty()) {
    fmt::print("Nothing changed.\n");
    return {};
  }
  PrintChanges(changes);
  if (!changes.renumbered.empty()) LogWarning(changes.renumbered);
  FEEDFS_TRY(PrintEarlierVersion(arguments.dataset, arguments.name));
  fmt::print("A mount that has it open keeps the old version until 'feedfs refresh MOUNTPOINT'.\n");
  return {};
}

Status RunViewRemove(const ViewArguments& arguments) {
  FEEDFS_TRY(RemoveView(arguments.dataset, arguments.name));
  fmt::print("Removed {}.\n", arguments.name);
  return {};
}

Status RunViewExport(const ViewArguments& arguments) {
  return ExportViewTo(arguments.dataset, arguments.name, arguments.file, arguments.force, arguments.umask);
}

Status RunViewImport(const ViewArguments& arguments) {
  std::string name = arguments.name;
  FEEDFS_ASSIGN(const auto view, ImportViewFrom(arguments.dataset, arguments.file, name, arguments.force));
  PrintSummary("Imported", name, *view);
  if (arguments.force) FEEDFS_TRY(PrintEarlierVersion(arguments.dataset, name));
  for (const Origin& origin : view->info().origins)
    fmt::print("It reads from {}.\n", Printable(DescribeOrigin(origin)));
  FEEDFS_ASSIGN(const ViewDescription description, ViewDescription::Of(*view));
  std::vector<std::string> inputs;
  const auto add = [&](const std::string& uri, const SourceSettings& settings) {
    const std::string endpoint = SourceOptions().With(settings, false).endpoint_url;
    if (uri != kStandardInput) inputs.push_back(uri + (endpoint.empty() ? "" : " at " + endpoint));
  };
  for (const Recipe::Source& source : description.recipe.sources) add(source.uri, source.settings);
  for (const Recipe::Table& table : description.recipe.tables) add(table.uri, table.settings);
  fmt::print("A refresh would read {}.\n", Printable(fmt::format("{}", fmt::join(inputs, ", "))));
  return {};
}

}  // namespace feedfs
