#include "dataset/stored_views.h"

#include <unistd.h>

#include "backends/net/url.h"
#include "base/log.h"
#include "base/random_id.h"
#include "base/staged_file.h"
#include "base/text.h"
#include "dataset/dataset.h"
#include "dataset/exported_source.h"
#include "dataset/remote_file.h"
#include "dataset/running_mount.h"
#include "views/store/view_export.h"

namespace feedfs {
namespace {

Status HasFiles(const std::shared_ptr<Catalog>& view) {
  return view->root().files > 0 ? Status() : NothingIsLeft();
}

// Mounts would notice within a second anyway, so a failure here is of no account.
void TellMounts(const std::string& name) {
  for (const MountEntry& mount : ReadMountTable()) {
    if (!mount.is_feedfs() || mount.owner != geteuid()) continue;
    Result<ControlConnection> connection = ControlConnection::To(ControlAddress::Of(mount), mount.point);
    if (connection.ok() && connection->Send("forget " + Hex(name))) connection->Receive();
  }
}

Result<std::shared_ptr<Catalog>> Make(const ViewStore& store, const std::string& name, bool replace,
                                      ViewInputs view_inputs, const ViewStore::Checker& check = HasFiles) {
  view_inputs.name = std::string(kViewScheme) + name;
  return store.Save(
      name, replace, [&](const Fd& file) { return MakeView(std::move(view_inputs), file); }, check);
}

bool HoldsSomethingElse(const std::string& path) {
  if (!HasContents(path)) return false;
  if (!FileBeginsWith(path, kExportMagic)) return true;
  const Result<std::string> bytes = ReadFile(path, kMaxExportSize);
  return !bytes.ok() || !NameOfExport(*bytes).ok();
}

Status ExportToUrl(const SourceOptions& options, const std::string& url, const Catalog& view,
                   const std::string& bytes, bool replace) {
  const std::string shown = WithSecretsStarred(std::string(SplitAt(url, '?').first));
  const Status sent = options.offline ? InvalidError("--offline allows no request")
                                      : Upload(url, options, bytes, kExportMagic, replace);
  FEEDFS_TRY(sent.Wrap("cannot write " + shown + ": "));
  FEEDFS_ASSIGN(const std::string digest, view.Digest());
  LogInfo("wrote {} to {}; its snapshot is {}", FormatSize(bytes.size()), shown, digest);
  if (!MayBeExport(shown))
    LogWarning("under that name it can only be imported; to mount it as it is, end the name in .feedfs");
  return {};
}

}  // namespace

Result<std::shared_ptr<Catalog>> CreateView(DatasetConfig config, const std::string& name, bool replace) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(config.data_dir));
  FEEDFS_TRY(replace ? ViewStore::CheckName(name) : store.CheckFree(name));
  config.replaces = name;
  FEEDFS_ASSIGN(Recipe recipe, RecipeOf(config));
  SourceSet sources;
  FEEDFS_ASSIGN(ViewInputs view_inputs, GatherViewInputs(std::move(recipe), config, nullptr, sources));
  view_inputs.id = RandomId();
  view_inputs.created_at = WallNow();
  FEEDFS_ASSIGN(const auto view, Make(store, name, replace, std::move(view_inputs)));
  if (replace) TellMounts(name);
  return view;
}

Result<std::shared_ptr<Catalog>> RefreshView(const DatasetConfig& config, const std::string& name,
                                             ViewChanges& changes) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(config.data_dir));
  FEEDFS_ASSIGN(const auto before, store.Open(name));
  FEEDFS_ASSIGN(const ViewDescription description, ViewDescription::Of(*before));
  const std::string own = fmt::format("{}{}", kViewScheme, name);
  if (std::ranges::any_of(description.recipe.sources,
                          [&](const auto& source) { return IsWithin(source.uri, own); }) ||
      std::ranges::any_of(description.recipe.exclude,
                          [&](const auto& view) { return IsWithin(view, name); })) {
    return InvalidError(name +
                        " replaced the view that it was made from; create it anew from that one's source");
  }
  Recipe recipe = description.recipe;
  const Recipe& given = config.recipe;
  if (given.uneven_classes != Recipe::UnevenClasses::kFail) recipe.uneven_classes = given.uneven_classes;
  if (!given.group.empty()) recipe.group = given.group;
  if (!given.encoding.empty()) {
    recipe.encoding = given.encoding;
    for (Recipe::Table& table : recipe.tables) table.encoding.clear();
  }
  SourceSet sources;
  FEEDFS_ASSIGN(ViewInputs view_inputs, GatherViewInputs(recipe, config, before.get(), sources));
  view_inputs.id = description.id;
  view_inputs.created_at = description.created_at;
  const auto partial = std::ranges::find_if(view_inputs.tables, [](const TableInput& input) {
    return std::holds_alternative<Table>(input) && std::get<Table>(input).is_partial;
  });
  const std::string partial_name =
      partial == view_inputs.tables.end() ? "" : recipe.tables[partial - view_inputs.tables.begin()].name();
  const auto check = [&](const std::shared_ptr<Catalog>& view) -> Status {
    FEEDFS_ASSIGN(changes, CompareViews(before, view));
    if (partial_name.empty() || changes.added.files + changes.removed.files + changes.relabelled.files == 0)
      return HasFiles(view);
    return InvalidError(
        "the view came with only its own files' rows of {}, which cannot tell what else belongs in it "
        "now; create it anew with the whole table, or import a newer export",
        partial_name);
  };
  return Make(store, name, true, std::move(view_inputs), check);
}

Status RemoveView(const DatasetConfig& config, const std::string& name) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(config.data_dir));
  FEEDFS_TRY(store.Remove(name));
  TellMounts(name);
  return {};
}

Status ExportViewTo(const DatasetConfig& config, const std::string& name, const std::string& place,
                    bool replace, mode_t umask) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(config.data_dir));
  FEEDFS_ASSIGN(const auto view, store.Open(name));
  if (place == kStandardInput && isatty(STDOUT_FILENO) != 0)
    return InvalidError("an export is not text; name a file, or redirect the output");
  FEEDFS_ASSIGN(const std::string bytes, ExportView(*view, name));
  if (IsUrl(place)) return ExportToUrl(config.source_options, place, *view, bytes, replace);
  if (!replace && place != kStandardInput && HoldsSomethingElse(ExpandTilde(place)))
    return InvalidError(place + " exists and is no export; choose another name, or give --force");
  return SaveOutput(place, bytes, umask, "; choose another place");
}

Result<std::shared_ptr<Catalog>> ImportViewFrom(const DatasetConfig& config, const std::string& place,
                                                std::string& name, bool replace) {
  const auto refusal = [&](const Status& status) { return status.Wrap("cannot import " + place + ": "); };
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(config.data_dir));
  const Result<std::string> bytes = ReadExport(place, config.source_options);
  if (!bytes.ok() && IsUrl(place)) return refusal(bytes.status());
  if (!bytes.ok()) return bytes.status().Wrap("cannot read ", "; check the file's name");
  const Result<std::string> exported_as = NameOfExport(*bytes);
  if (!exported_as.ok()) return refusal(exported_as.status());
  if (name.empty()) name = *exported_as;
  FEEDFS_TRY(replace ? ViewStore::CheckName(name) : store.CheckFree(name));
  auto view = store.Save(
      name, replace,
      [&](const Fd& file) { return ImportView(*bytes, std::string(kViewScheme) + name, RandomId(), file); },
      HasFiles);
  if (!view.ok()) return refusal(view.status());
  if (replace) TellMounts(name);
  return view;
}

}  // namespace feedfs
