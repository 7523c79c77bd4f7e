// feedfs view create, refresh, rm, export and import: the commands that change or carry views.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backends/net/url.h"
#include "backends/web/web_source.h"
#include "base/log.h"
#include "base/path.h"
#include "base/staged_file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "dataset/exported_source.h"
#include "dataset/origin_text.h"
#include "dataset/remote_file.h"
#include "dataset/stored_views.h"
#include "views/store/view_export.h"
#include "views/store/view_store.h"

namespace feedfs {
namespace {

void PrintSummary(const char* verb, const std::string& name, const Catalog& view) {
  fmt::print("{} {}: {}, {}.\n", verb, name, FormatCount(view.root().files, "file"),
             FormatSize(view.root().size));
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
  const Status sent = options.offline ? InvalidError("--offline allows no request")
                                      : Upload(arguments.file, options, bytes, kExportMagic, arguments.force);
  FEEDFS_TRY(sent.Wrap("cannot write " + shown + ": "));
  FEEDFS_ASSIGN(const std::string digest, view.Digest());
  LogInfo("wrote {} to {}; its snapshot is {}", FormatSize(bytes.size()), shown, digest);
  if (!MayBeExport(shown))
    LogWarning("under that name it can only be imported; to mount it as it is, end the name in .feedfs");
  return {};
}

}  // namespace

Status RunViewCreate(const ViewArguments& arguments) {
  FEEDFS_ASSIGN(const auto view, CreateView(arguments.dataset, arguments.name, arguments.force));
  PrintSummary("Created", arguments.name, *view);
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
  FEEDFS_TRY(RemoveView(arguments.dataset, arguments.name));
  fmt::print("Removed {}.\n", arguments.name);
  return {};
}

Status RunViewExport(const ViewArguments& arguments) {
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(arguments.dataset.data_dir));
  FEEDFS_ASSIGN(const auto view, store.Open(arguments.name));
  if (arguments.file == kStandardInput && isatty(STDOUT_FILENO) != 0)
    return InvalidError("an export is not text; name a file, or redirect the output");
  FEEDFS_ASSIGN(const std::string bytes, ExportView(*view, arguments.name));
  if (arguments.file == kStandardInput) {
    (void)std::fwrite(bytes.data(), 1, bytes.size(), stdout);  // Its errors are looked for at the end.
    return {};
  }
  if (IsUrl(arguments.file)) return ExportToUrl(arguments, *view, bytes);
  if (!arguments.force && HoldsSomethingElse(ExpandTilde(arguments.file)))
    return InvalidError(arguments.file + " exists and is no export; choose another name, or give --force");
  FEEDFS_TRY(WriteOutput(ExpandTilde(arguments.file), bytes, arguments.umask)
                 .Wrap("cannot write ", "; choose another place"));
  LogInfo("wrote {} to {}", FormatSize(bytes.size()), arguments.file);
  return {};
}

Status RunViewImport(const ViewArguments& arguments) {
  std::string name = arguments.name;
  FEEDFS_ASSIGN(const auto view, ImportViewFrom(arguments.dataset, arguments.file, name, arguments.force));
  PrintSummary("Imported", name, *view);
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
