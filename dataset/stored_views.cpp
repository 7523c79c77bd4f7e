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

// As a ViewStore::Checker, for one that replaces `before`, which may be null. If they are alike, it is no new
// version.
Result<bool> Review(const std::shared_ptr<Catalog>& before, const std::shared_ptr<Catalog>& view,
                    ViewChanges& changes) {
  const Result<ViewDescription> old = before ? ViewDescription::Of(*before) : NotFoundError("");
  if (old.ok()) {
    FEEDFS_ASSIGN(changes, CompareViews(before, view));
  }
  if (view->root().files == 0) return NothingIsLeft();
  FEEDFS_ASSIGN(const ViewDescription now, ViewDescription::Of(*view));
  return !old.ok() || !changes.empty() || old->recipe.Spell() != now.recipe.Spell() ||
         before->info().origins != view->info().origins;
}

// For create and import.
Result<std::shared_ptr<Catalog>> SaveAnew(const ViewStore& store, const std::string& name, bool replace,
                                          const ViewStore::Writer& write) {
  const Result<std::shared_ptr<Catalog>> before = replace ? store.Open(name) : NotFoundError("");
  ViewChanges changes;
  FEEDFS_ASSIGN(const auto view,
                store.Save(name, replace, write, [&](const std::shared_ptr<Catalog>& made) -> Result<bool> {
                  const Result<bool> reviewed = Review(before.ok() ? *before : nullptr, made, changes);
                  // What is replaced may be damaged.
                  return reviewed.status().code() == Code::kInvalid ? reviewed : true;
                }));
  if (!changes.renumbered.empty()) LogWarning(changes.renumbered);
  return view;
}

// The worst among the sources. For those that were not listed, what their views say.
OldVersions FateOfOldVersions(const ViewInputs& view_inputs, const SourceSet& listed) {
  OldVersions worst = OldVersions::kKept;
  for (const Input& input : view_inputs.inputs) {
    const Result<ViewDescription> view =
        ViewDescription::Of(*(input.unexpanded ? *input.unexpanded : input).catalog);
    OldVersions fate = view.ok() ? view->old_versions : OldVersions::kUnknown;
    for (uint32_t number = 0; number < listed.size() && !view.ok() && worst != OldVersions::kLost; ++number) {
      if (listed[number].address().identity() == input.origins.front().address.identity())
        fate = listed[number].FateOfOldVersions();
    }
    worst = std::max(worst, fate);
  }
  return worst;
}

Status SayIfVersionsAreLost(const Catalog& view) {
  FEEDFS_ASSIGN(const ViewDescription description, ViewDescription::Of(view));
  if (description.old_versions == OldVersions::kKept) return {};
  LogInfo(
      "{} old versions, so a file that is overwritten or deleted there {} lost to the view; a bucket with "
      "versioning on S3 or GCS keeps them",
      description.old_versions == OldVersions::kLost ? "the store cannot keep"
                                                     : "feedfs cannot tell whether the store keeps",
      description.old_versions == OldVersions::kLost ? "is" : "may be");
  return {};
}

// Mounts would notice within a second anyway, so a failure here is of no account.
void TellMounts(const std::string& name) {
  for (const MountEntry& mount : ReadMountTable()) {
    if (!mount.is_feedfs() || mount.owner != geteuid()) continue;
    Result<ControlConnection> connection = ControlConnection::To(ControlAddress::Of(mount), mount.point);
    if (connection.ok() && connection->Send("forget " + Hex(name))) connection->Receive();
  }
}

ViewStore::Writer WriterOf(const std::string& name, ViewInputs& view_inputs, const SourceSet& listed,
                           const DatasetConfig& config) {
  view_inputs.name = std::string(kViewScheme) + name;
  view_inputs.old_versions = config.source_options.offline ? FateOfOldVersions(view_inputs, {})
                                                           : FateOfOldVersions(view_inputs, listed);
  return [&](const Fd& file) { return MakeView(std::move(view_inputs), file); };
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
  FEEDFS_TRY(store.CheckWritable(name, replace));
  config.replaces = name;
  FEEDFS_ASSIGN(Recipe recipe, RecipeOf(config));
  SourceSet sources;
  FEEDFS_ASSIGN(ViewInputs view_inputs, GatherViewInputs(std::move(recipe), config, nullptr, sources));
  view_inputs.id = RandomId();
  view_inputs.created_at = WallNow();
  FEEDFS_ASSIGN(const auto view,
                SaveAnew(store, name, replace, WriterOf(name, view_inputs, sources, config)));
  if (replace) TellMounts(name);
  FEEDFS_TRY(SayIfVersionsAreLost(*view));
  return view;
}

Result<std::shared_ptr<Catalog>> RefreshView(const DatasetConfig& config, const std::string& name,
                                             ViewChanges& changes) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(config.data_dir));
  FEEDFS_ASSIGN(const auto before, store.Open(name));
  FEEDFS_TRY(store.CheckWritable(name, true));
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
  const auto check = [&](const std::shared_ptr<Catalog>& view) -> Result<bool> {
    Result<bool> is_new = Review(before, view, changes);
    if (partial_name.empty() || changes.added.files + changes.removed.files + changes.relabelled.files == 0)
      return is_new;
    return InvalidError(
        "the view came with only its own files' rows of {}, which cannot tell what else belongs in it "
        "now; create it anew with the whole table, or import a newer export",
        partial_name);
  };
  return store.Save(name, true, WriterOf(name, view_inputs, sources, config), check);
}

Status RemoveView(const DatasetConfig& config, const std::string& name) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(config.data_dir));
  FEEDFS_TRY(store.Remove(name));
  TellMounts(name);
  return {};
}

Result<uint64_t> PruneView(const DatasetConfig& config, const std::string& name, uint64_t last) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(config.data_dir));
  return store.Prune(name, last);
}

std::string AsViewIfNamed(const DatasetConfig& config, const std::string& argument) {
  const Result<ViewStore> store = ViewStore::Locate(config.data_dir);
  if (Has(argument, '/')) return argument;
  const bool is_stored = store.ok() && access(store->PathOf(argument).c_str(), F_OK) == 0;
  const bool is_source =
      argument.starts_with('@') || Has(argument, '=') || access(argument.c_str(), F_OK) == 0;
  return is_stored || !is_source ? std::string(kViewScheme) + argument : argument;
}

Status ExportViewTo(const DatasetConfig& config, const std::string& name, const std::string& place,
                    bool replace, mode_t umask) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(config.data_dir));
  FEEDFS_ASSIGN(const auto view, store.Open(name));
  if (place == kStandardInput && isatty(STDOUT_FILENO) != 0)
    return InvalidError("an export is not text; name a file, or redirect the output");
  FEEDFS_ASSIGN(const std::string bytes, ExportView(*view, store.ViewOf(name)));
  if (!IsUrl(place) && !replace && place != kStandardInput && HoldsSomethingElse(ExpandTilde(place)))
    return InvalidError(place + " exists and is no export; choose another name, or give --force");
  FEEDFS_TRY(IsUrl(place) ? ExportToUrl(config.source_options, place, *view, bytes, replace)
                          : SaveOutput(place, bytes, umask, "; choose another place"));
  return SayIfVersionsAreLost(*view);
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
  FEEDFS_TRY(store.CheckWritable(name, replace));
  auto view = SaveAnew(store, name, replace, [&](const Fd& file) {
    return ImportView(*bytes, std::string(kViewScheme) + name, RandomId(), file);
  });
  if (!view.ok()) return refusal(view.status());
  if (replace) TellMounts(name);
  return view;
}

}  // namespace feedfs
