// feedfs view create, refresh, rm, export and import: the commands that change or carry views.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "backends/net/url.h"
#include "backends/web/web_source.h"
#include "base/log.h"
#include "base/path.h"
#include "base/random_id.h"
#include "base/staged_file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "dataset/exported_source.h"
#include "dataset/origin_text.h"
#include "dataset/remote_file.h"
#include "dataset/running_mount.h"
#include "dataset/dataset.h"
#include "views/store/view_changes.h"
#include "views/store/view_export.h"
#include "views/store/view_store.h"

namespace feedfs {
namespace {

Status HasFiles(const std::shared_ptr<Catalog>& view) {
  return view->root().files > 0 ? Status() : NothingIsLeft();
}

// Mounts would notice within a second anyway, so a failure here is of no account.
void TellMounts(const std::string& name) {
  for (const MountEntry& mount : ReadMountTable()) {
    if (!mount.is_feedfs() || mount.owner != geteuid()) continue;
    Result<ControlConnection> connection = ControlConnection::To(mount);
    if (connection.ok() && connection->Send("forget " + Hex(name))) connection->Receive();
  }
}

void PrintSummary(const char* verb, const std::string& name, const Catalog& view) {
  fmt::print("{} {}: {}, {}.\n", verb, name, FormatCount(view.root().files, "file"),
             FormatSize(view.root().size));
}

Result<std::shared_ptr<Catalog>> Make(const ViewStore& store, const std::string& name, bool replace,
                                      ViewInputs view_inputs, const ViewStore::Checker& check = HasFiles) {
  view_inputs.name = std::string(kViewScheme) + name;
  return store.Save(
      name, replace, [&](const Fd& file) { return MakeView(std::move(view_inputs), file); }, check);
}

void PrintChange(const char* word, const ViewChange& change) {
  if (change.files == 0) return;
  fmt::print("  {} {}: {}{}\n", FormatCount(change.files), word,
             Printable(fmt::format("{}", fmt::join(change.examples, ", "))),
             change.files > change.examples.size() ? " and others" : "");
}

bool HoldsSomethingElse(const std::string& path) {
  struct stat info {};
  if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0) return false;
  if (!BeginsAsExport(path)) return true;
  const Result<std::string> bytes = ReadFile(path, kMaxExportSize);
  return !bytes.ok() || !NameOfExport(*bytes).ok();
}

Status ExportToUrl(const ViewArguments& arguments, const Catalog& view, const std::string& bytes) {
  const std::string shown = WithSecretsStarred(std::string(SplitAt(arguments.file, '?').first));
  const SourceOptions& options = arguments.dataset.source_options;
  const Status sent = options.offline ? Status(Code::kInvalid, "--offline allows no request")
                                      : Upload(arguments.file, options, bytes, kExportMagic, arguments.force);
  if (!sent.ok()) return {sent.code(), fmt::format("cannot write {}: {}", shown, sent.message())};
  FEEDFS_ASSIGN(const std::string digest, view.Digest());
  LogInfo(fmt::format("wrote {} to {}; its snapshot is {}", FormatSize(bytes.size()), shown, digest));
  if (!MayBeExport(shown))
    LogWarning("under that name it can only be imported; to mount it as it is, end the name in .feedfs");
  return {};
}

}  // namespace

Status RunViewCreate(const ViewArguments& arguments) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(arguments.dataset.data_dir));
  FEEDFS_TRY(arguments.force ? ViewStore::CheckName(arguments.name) : store.CheckFree(arguments.name));
  DatasetConfig snapshot = arguments.dataset;
  snapshot.replaces = arguments.name;
  FEEDFS_ASSIGN(Recipe recipe, RecipeOf(snapshot));
  SourceSet sources;
  FEEDFS_ASSIGN(ViewInputs view_inputs,
                GatherViewInputs(std::move(recipe), arguments.dataset, nullptr, sources));
  view_inputs.id = RandomId();
  view_inputs.created_at = WallNow();
  FEEDFS_ASSIGN(const auto view, Make(store, arguments.name, arguments.force, std::move(view_inputs)));
  if (arguments.force) TellMounts(arguments.name);
  PrintSummary("Created", arguments.name, *view);
  for (const Origin& origin : view->info().origins) {
    if (origin.address.name.find(kQueryMark) == std::string::npos) continue;
    LogWarning(
        "a URL's query may be a secret and is not stored, so the view can be read only in a mount of that "
        "URL; to mount it by itself, put the URL in a file and make the view from @FILE");
    break;
  }
  fmt::print("Mount it as view://{0}, or find it at .views/{0} in a mount of its source.\n", arguments.name);
  return {};
}

Status RunViewRefresh(const ViewArguments& arguments) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(arguments.dataset.data_dir));
  FEEDFS_ASSIGN(const auto before, store.Open(arguments.name));
  FEEDFS_ASSIGN(const ViewDescription description, ViewDescription::Of(*before));
  const std::string own = fmt::format("{}{}", kViewScheme, arguments.name);
  if (std::ranges::any_of(description.recipe.sources,
                          [&](const auto& source) { return IsWithin(source.uri, own); }) ||
      std::ranges::any_of(description.recipe.exclude,
                          [&](const auto& view) { return IsWithin(view, arguments.name); })) {
    return {
        Code::kInvalid,
        arguments.name + " replaced the view that it was made from; create it anew from that one's source"};
  }
  Recipe recipe = description.recipe;
  const Recipe& given = arguments.dataset.recipe;
  if (given.uneven_classes != Recipe::UnevenClasses::kFail) recipe.uneven_classes = given.uneven_classes;
  if (!given.group.empty()) recipe.group = given.group;
  if (!given.encoding.empty()) {
    recipe.encoding = given.encoding;
    for (Recipe::Table& table : recipe.tables) table.encoding.clear();
  }
  SourceSet sources;
  FEEDFS_ASSIGN(ViewInputs view_inputs, GatherViewInputs(recipe, arguments.dataset, before.get(), sources));
  view_inputs.id = description.id;
  view_inputs.created_at = description.created_at;
  const auto partial = std::ranges::find_if(view_inputs.tables, [](const TableInput& input) {
    return std::holds_alternative<Table>(input) && std::get<Table>(input).is_partial;
  });
  const std::string partial_name =
      partial == view_inputs.tables.end() ? "" : recipe.tables[partial - view_inputs.tables.begin()].name();
  ViewChanges changes;
  const auto check = [&](const std::shared_ptr<Catalog>& view) -> Status {
    FEEDFS_ASSIGN(changes, CompareViews(before, view));
    if (partial_name.empty() || changes.added.files + changes.removed.files + changes.relabelled.files == 0)
      return HasFiles(view);
    return {
        Code::kInvalid,
        fmt::format(
            "the view came with only its own files' rows of {}, which cannot tell what else belongs in it "
            "now; create it anew with the whole table, or import a newer export",
            partial_name)};
  };
  FEEDFS_ASSIGN(const auto after, Make(store, arguments.name, true, std::move(view_inputs), check));
  PrintSummary("Refreshed", arguments.name, *after);
  if (changes.added.files + changes.removed.files + changes.changed.files + changes.relabelled.files == 0) {
    fmt::print("Nothing changed.\n");
    return {};
  }
  PrintChange("added", changes.added);
  PrintChange("removed", changes.removed);
  PrintChange("changed", changes.changed);
  PrintChange("with other values", changes.relabelled);
  fmt::print("Mounts that have it open keep the old version until they are mounted again.\n");
  return {};
}

Status RunViewRemove(const ViewArguments& arguments) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(arguments.dataset.data_dir));
  FEEDFS_TRY(store.Remove(arguments.name));
  TellMounts(arguments.name);
  fmt::print("Removed {}.\n", arguments.name);
  return {};
}

Status RunViewExport(const ViewArguments& arguments) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(arguments.dataset.data_dir));
  FEEDFS_ASSIGN(const auto view, store.Open(arguments.name));
  if (arguments.file == kStandardInput && isatty(STDOUT_FILENO) != 0) {
    return {Code::kInvalid, "an export is not text; name a file, or redirect the output"};
  }
  FEEDFS_ASSIGN(const std::string bytes, ExportView(*view, arguments.name));
  if (arguments.file == kStandardInput) {
    (void)std::fwrite(bytes.data(), 1, bytes.size(), stdout);  // Its errors are looked for at the end.
    return {};
  }
  if (IsUrl(arguments.file)) return ExportToUrl(arguments, *view, bytes);
  if (!arguments.force && HoldsSomethingElse(ExpandTilde(arguments.file))) {
    return {Code::kInvalid,
            arguments.file + " exists and is no export; choose another name, or give --force"};
  }
  if (const Status written = WriteOutput(ExpandTilde(arguments.file), bytes, arguments.umask);
      !written.ok()) {
    return {written.code(), fmt::format("cannot write {}; choose another place", written.message())};
  }
  LogInfo(fmt::format("wrote {} to {}", FormatSize(bytes.size()), arguments.file));
  return {};
}

Status RunViewImport(const ViewArguments& arguments) {
  const auto refusal = [&](const Status& status) {
    return Status(status.code(), fmt::format("cannot import {}: {}", arguments.file, status.message()));
  };
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(arguments.dataset.data_dir));
  const Result<std::string> bytes = ReadExport(arguments.file, arguments.dataset.source_options);
  if (!bytes.ok() && IsUrl(arguments.file)) return refusal(bytes.status());
  if (!bytes.ok())
    return {bytes.status().code(),
            fmt::format("cannot read {}; check the file's name", bytes.status().message())};
  const Result<std::string> exported_as = NameOfExport(*bytes);
  if (!exported_as.ok()) return refusal(exported_as.status());
  const std::string name = arguments.name.empty() ? *exported_as : arguments.name;
  FEEDFS_TRY(arguments.force ? ViewStore::CheckName(name) : store.CheckFree(name));
  const auto view = store.Save(
      name, arguments.force,
      [&](const Fd& file) { return ImportView(*bytes, std::string(kViewScheme) + name, RandomId(), file); },
      HasFiles);
  if (!view.ok()) return refusal(view.status());
  if (arguments.force) TellMounts(name);
  PrintSummary("Imported", name, **view);
  for (const Origin& origin : (*view)->info().origins)
    fmt::print("It reads from {}.\n", Printable(DescribeOrigin(origin)));
  FEEDFS_ASSIGN(const ViewDescription description, ViewDescription::Of(**view));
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
