#include "dataset/inputs.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "backends/local/local_walk.h"
#include "backends/net/url.h"
#include "base/log.h"
#include "base/path.h"
#include "base/progress.h"
#include "base/text.h"
#include "catalog/listing_store.h"
#include "dataset/expand.h"
#include "dataset/exported_source.h"
#include "dataset/input_bytes.h"
#include "dataset/rows/show_rows.h"
#include "dataset/running_mount.h"
#include "dataset/table_input.h"
#include "views/store/view_store.h"

namespace feedfs {
namespace {

Result<Input> Within(Input input, std::string_view path) {
  const Result<Entry> top = input.catalog->Resolve(path);
  if (top.status().code() == Code::kNotFound)
    return NotFoundError("there is nothing at {}; check the path", input.name);
  FEEDFS_ASSIGN(input.top, top);
  return input;
}

Result<Input> OpenView(const Recipe::Source& source, const DatasetConfig& config) {
  const std::string rest = source.uri.substr(kViewScheme.size());
  const size_t slash = std::min(rest.find('/'), rest.size());
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(config.data_dir));
  FEEDFS_ASSIGN(const std::shared_ptr<Catalog> view, store.Open(rest.substr(0, slash)));
  return Within({.name = source.uri, .catalog = view, .origins = view->info().origins}, rest.substr(slash));
}

Status ClaimHeaders(const std::string& name, SourceOptions options) {
  options.offline = true;
  const bool on_web = name.starts_with('@') || ToLower(name).starts_with("http");
  return on_web ? OpenSource(name, options).status() : Status();
}

Status ClaimHeaders(const Input& input, const DatasetConfig& config) {
  for (const Origin& origin : input.origins)
    FEEDFS_TRY(ClaimHeaders(origin.address.name, config.source_options.With(origin.address.settings, false)));
  return {};
}

// Opens the sources on the web before anything is requested, so that it is known which host gets --header.
Status ClaimHeaders(const Recipe& recipe, const DatasetConfig& config) {
  for (const Recipe::Source& source : recipe.sources) {
    FEEDFS_TRY(ClaimHeaders(source.uri, config.source_options.With(source.settings, true)));
    if (!IsView(source.uri)) continue;
    FEEDFS_ASSIGN(const Input view, OpenView(source, config));
    FEEDFS_TRY(ClaimHeaders(view, config));
  }
  return {};
}

Status LoadTables(Recipe& recipe, const DatasetConfig& config, ViewInputs& view_inputs) {
  for (const Recipe::Table& table : recipe.tables) {
    if (IsUrl(table.uri) && !config.source_options.headers.empty())
      FEEDFS_TRY(ClaimHeaders(table.uri, OptionsFor(table, recipe, config)));
  }
  for (size_t i = 0; i < recipe.tables.size(); ++i) {
    FEEDFS_ASSIGN(view_inputs.tables.emplace_back(),
                  LoadTable(recipe.tables[i], recipe, config, view_inputs.previous, i));
  }
  return {};
}

Status GatherSelectionInputs(Recipe& recipe, const DatasetConfig& config, ViewInputs& view_inputs) {
  for (const std::string& view : recipe.exclude) {
    FEEDFS_ASSIGN(Input input, OpenView({.uri = std::string(kViewScheme) + view}, config));
    view_inputs.excluded.push_back(std::move(input));
  }
  if (!recipe.embeddings.empty()) {
    // Not resolved, since its list of paths lies beside the name that was given.
    if (!IsUrl(recipe.embeddings))
      recipe.embeddings = std::filesystem::absolute(ExpandTilde(recipe.embeddings));
    FEEDFS_ASSIGN(view_inputs.embeddings, Embeddings::Open(recipe.embeddings, recipe.encoding));
  }
  if (Result<ScoreStore> scores = ScoreStore::Locate(config.data_dir); scores.ok())
    view_inputs.scores = *std::move(scores);
  return {};
}

// Borrows the catalog that a mount shows, and renames `source` to what the mount was made from. None if the
// path is to be listed like any other.
Result<std::optional<Input>> OpenMount(Recipe::Source& source) {
  const Result<MountEntry> mount = FindMount(source.uri);
  nlohmann::json answer;
  Fd file;
  const auto take = [&](const std::string& line, ControlConnection& connection) {
    answer = nlohmann::json::parse(line);
    file = connection.TakeDescriptor();
    return false;
  };
  const Status asked =
      mount.ok() ? Ask(*mount, "catalog " + Hex(PathInMount(*mount, source.uri)), take) : mount.status();
  if (!asked.ok()) {
    if (asked.code() == Code::kStale || asked.code() == Code::kUnreachable) return asked;
    if (!source.live) return std::optional<Input>();
    return NotFoundError(source.uri + " was a feedfs mount when the view was made; mount it again");
  }
  if (answer.contains("problem")) {
    return NotFoundError("cannot use {}: {}; check the path", source.uri,
                         answer.at("problem").get<std::string>());
  }
  const auto bytes = [&](const char* key) { return FromHex(answer.at(key).get<std::string>()); };
  if (!file.valid())
    return IoError("the daemon of {} is of an earlier version of feedfs; mount again", mount->point);
  FEEDFS_ASSIGN(const std::shared_ptr<Catalog> catalog, Catalog::Open(file));
  const std::vector<Origin> origins = catalog_format::DecodeInfo(bytes("info")).value().origins;
  const std::string path = bytes("path");
  FEEDFS_ASSIGN(Input input, Within({.name = source.uri, .catalog = catalog, .origins = origins}, path));

  const std::string uri = bytes("uri");
  // A source of one object has no folder to name.
  source.live =
      uri.empty() || (!IsView(uri) && (!input.top.is_folder || (!path.empty() && !CanNameFolder(uri, path))));
  if (!source.live) source.uri = input.name = path.empty() ? uri : uri + "/" + path;
  if (!source.live && !IsView(uri)) source.settings.merge(SourceSettings(origins.front().address.settings));
  return std::optional(std::move(input));
}

Status SayWhatWasLeftOut(const Catalog& catalog) {
  for (size_t reason = 0; reason < kLeftOutTexts.size(); ++reason) {
    const uint64_t count = catalog.info().left_out[reason];
    FEEDFS_TRY(catalog.ForEachLeftOut(static_cast<LeftOut>(reason), [&](std::string_view path) {
      LogInfo("left out {} ({}): '{}'{}", FormatCount(count, "object"), kLeftOutTexts[reason].explanation,
              path, count > 1 ? " and others, which 'feedfs ls --left-out' names" : "");
      return false;
    }));
  }
  return {};
}

Result<Input> List(Recipe::Source& source, const Recipe& recipe, const DatasetConfig& config,
                   SourceSet& opened) {
  FEEDFS_ASSIGN(const CacheDirectory cache, CacheDirectory::Locate(config.cache_dirs));
  FEEDFS_ASSIGN(std::unique_ptr<Source> fresh,
                OpenSource(source.uri, OptionsFor(source.uri, recipe, config).With(source.settings, true)));
  Source& store = opened[opened.Add(std::move(fresh))];
  source.settings = store.settings();
  FEEDFS_TRY(CheckCacheIsOutside(store.name(), cache));
  FEEDFS_TRY(cache.Prepare());
  std::optional<Progress> progress("listing");
  const ListingOptions options{.max_age = config.max_age,
                               .offline = config.source_options.offline,
                               .keep_junk = recipe.keep_junk,
                               .progress = [&](uint64_t objects) { progress->Count(objects, "object"); }};
  FEEDFS_ASSIGN(Snapshot snapshot, ListingStore(cache.listings()).Load(store, options));
  progress.reset();
  const std::shared_ptr<Catalog> catalog = std::move(snapshot.catalog);
  if (snapshot.reused) LogInfo("using the listing from " + FormatAge(catalog->info().listed_at));
  if (!recipe.Unpacks()) FEEDFS_TRY(SayWhatWasLeftOut(*catalog));
  return Input{
      store.name(), catalog, catalog->root(), "", {{store.address(), catalog->info().origins.front().root}}};
}

Result<Input> ListOrOpenExport(Recipe::Source& source, const Recipe& recipe, const DatasetConfig& config,
                               SourceSet& opened) {
  const SourceOptions options = OptionsFor(source.uri, recipe, config).With(source.settings, true);
  FEEDFS_ASSIGN(std::optional<Input> view, OpenExport(source.uri, options, config, false));
  if (view) {
    source.settings = options.ToSettings();
    return *std::move(view);
  }
  FEEDFS_ASSIGN(Input listed, List(source, recipe, config, opened));
  const Result<Entry> only = listed.catalog->Resolve(NameOf(SplitAt(source.uri, '#').first));
  if (listed.top.files != 1 || !only.ok() || only->is_folder || only->size < kSmallestExport) return listed;
  FEEDFS_ASSIGN(view, OpenExport(source.uri, options, config, true));
  return view.value_or(std::move(listed));
}

// `steer` tells whether the flags are meant for this input's origins, which have settings of their own.
Result<Input> Load(Recipe::Source& source, const Recipe& recipe, bool steer, const DatasetConfig& config,
                   SourceSet& opened) {
  if (steer) {
    SourceOptions given = config.source_options.With(source.settings, true);
    // They are stored, even if no origin has a use for them.
    if (!given.endpoint_url.empty() && given.endpoint_url != kAwsEndpoint)
      FEEDFS_TRY(ParseEndpoint(given.endpoint_url).status());
    source.settings = given.ToSettings();
  }
  const SourceOptions flags =
      SourceOptions{.offline = true, .context = config.source_options.context}.With(source.settings, false);
  std::optional<Input> input;
  if (IsView(source.uri)) {
    FEEDFS_ASSIGN(input, OpenView(source, config));
  } else if (IsLocalPath(source.uri)) {
    FEEDFS_ASSIGN(input, OpenMount(source));
  }
  if (!input) return ListOrOpenExport(source, recipe, config, opened);
  if (flags.ToSettings().empty()) return *std::move(input);
  std::vector<std::string> all = UrisIn(recipe, &source);
  for (const Origin& origin : input->origins) all.push_back(origin.address.name);
  for (Origin& origin : input->origins) {
    FEEDFS_ASSIGN(const auto store,
                  OpenSource(origin.address.name,
                             flags.For(origin.address.name, all).With(origin.address.settings, true)));
    origin.address = store->address();
  }
  return *std::move(input);
}

}  // namespace

Status CheckCacheIsOutside(const std::string& source, const CacheDirectory& cache) {
  if (!IsLocalPath(source) || !IsWithin(cache.root, source)) return {};
  return OwnDirectory{cache.root, "--cache-dir"}.Refusal(source);
}

Result<std::optional<Input>> OpenViewOrExport(const std::string& uri, const DatasetConfig& config) {
  if (!IsView(uri)) return OpenExport(uri, config.source_options, config, false);
  FEEDFS_ASSIGN(Input view, OpenView({.uri = uri}, config));
  return std::optional(std::move(view));
}

Result<ViewInputs> GatherViewInputs(Recipe recipe, const DatasetConfig& config, const Catalog* previous,
                                    SourceSet& opened) {
  ViewInputs view_inputs{.name = NameOf(recipe), .previous = previous, .bytes = NewInputBytes(config)};
  const bool has_headers = !config.source_options.headers.empty();
  if (has_headers) FEEDFS_TRY(ClaimHeaders(recipe, config));
  FEEDFS_TRY(GatherSelectionInputs(recipe, config, view_inputs));
  // Tables come first, to spare a listing if one is wrong; but an export or a mount may claim the headers.
  if (!has_headers) FEEDFS_TRY(LoadTables(recipe, config, view_inputs));
  // Beside a bucket, --endpoint-url and the like are that bucket's.
  const bool steer = std::ranges::none_of(recipe.tables, IsUrl, &Recipe::Table::uri) &&
                     std::ranges::all_of(recipe.sources, [](const Recipe::Source& source) {
                       return IsView(source.uri) || IsLocalPath(source.uri);
                     });
  for (Recipe::Source& source : recipe.sources) {
    FEEDFS_ASSIGN(Input input, Load(source, recipe, steer, config, opened));
    if (!source.folder.empty()) input.folder = source.folder + "/";
    if (has_headers) FEEDFS_TRY(ClaimHeaders(input, config));
    view_inputs.inputs.push_back(std::move(input));
  }
  if (has_headers) FEEDFS_TRY(LoadTables(recipe, config, view_inputs));
  if (recipe.expand != Recipe::Expand::kNo) FEEDFS_TRY(ExpandInputs(view_inputs.inputs, recipe, config));
  if (recipe.rows) FEEDFS_TRY(ShowRows(view_inputs.inputs, recipe, config));
  if (recipe.Unpacks()) {
    for (const Input& input : view_inputs.inputs) FEEDFS_TRY(SayWhatWasLeftOut(*input.catalog));
  }
  view_inputs.recipe = std::move(recipe);
  return view_inputs;
}

}  // namespace feedfs
