#include "cli/inputs.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "backends/local_walk.h"
#include "backends/url.h"
#include "base/log.h"
#include "base/text.h"
#include "cache/cache_directory.h"
#include "catalog/listing_store.h"
#include "cli/expand.h"
#include "cli/exported_source.h"
#include "cli/progress.h"
#include "cli/running_mount.h"
#include "cli/tables.h"
#include "views/view_store.h"

namespace feedfs {
namespace {

bool IsView(std::string_view spelling) {
  return ToLower(spelling.substr(0, kViewScheme.size())) == kViewScheme;
}

// Paths have equals signs too, as in split=train. One that exists, or begins as a path does, is taken whole.
Recipe::Source SplitOffFolder(const std::string& argument) {
  const size_t mark = argument.find('=');
  const bool is_path = argument.starts_with('/') || argument.starts_with("./") ||
                       argument.starts_with("../") || argument.starts_with("~/");
  if (mark == std::string::npos || mark == 0 || argument.starts_with('@') || mark > argument.find("://") ||
      (argument.find("://") == std::string::npos && (is_path || access(argument.c_str(), F_OK) == 0))) {
    return {.spelling = argument};
  }
  std::string folder = argument.substr(0, mark);
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  return {folder == "." ? "" : folder, argument.substr(mark + 1)};
}

// The spellings of its sources, but for `except`, and of its tables. A mount is spelt as a view.
std::vector<std::string> SpellingsIn(const Recipe& recipe, const Recipe::Source* except = nullptr) {
  std::vector<std::string> all;
  for (const Recipe::Source& source : recipe.sources) {
    const bool is_mount = IsLocalPath(source.spelling) && FindMount(source.spelling).ok();
    if (&source != except) all.emplace_back(is_mount ? kViewScheme : source.spelling);
  }
  for (const Recipe::Table& table : recipe.tables) all.push_back(table.spelling);
  return all;
}

SourceOptions OptionsFor(const std::string& spelling, const Recipe& recipe,
                         const SnapshotArguments& arguments) {
  const SourceOptions& options = arguments.source_options;
  return options.endpoint_url.empty() ? options : options.For(spelling, SpellingsIn(recipe));
}

SourceOptions OptionsFor(const Recipe::Table& table, const Recipe& recipe,
                         const SnapshotArguments& arguments) {
  SourceOptions options = OptionsFor(table.spelling, recipe, arguments);
  options.is_aid = true;
  return options;
}

Result<Input> Within(Input input, std::string_view path) {
  const Result<Entry> top = input.catalog->Resolve(path);
  if (top.status().code() == Code::kNotFound) {
    return Status(Code::kNotFound, fmt::format("there is nothing at {}; check the path", input.name));
  }
  FEEDFS_ASSIGN(input.top, top);
  return input;
}

Result<Input> OpenView(const Recipe::Source& source, const SnapshotArguments& arguments) {
  const std::string rest = source.spelling.substr(kViewScheme.size());
  const size_t slash = std::min(rest.find('/'), rest.size());
  FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(arguments.data_dir));
  FEEDFS_ASSIGN(const std::shared_ptr<Catalog> view, store.Open(rest.substr(0, slash)));
  return Within({.name = source.spelling, .catalog = view, .origins = view->info().origins},
                rest.substr(slash));
}

// Opens all that is on the web before anything is requested, so that it is known which host gets --header.
Status ClaimHeaders(const Recipe& recipe, const SnapshotArguments& arguments) {
  const auto claim = [](const std::string& name, SourceOptions options) {
    options.offline = true;
    const bool on_web = name.starts_with('@') || ToLower(name).starts_with("http");
    return on_web ? OpenSource(name, options).status() : Status();
  };
  for (const Recipe::Source& source : recipe.sources) {
    FEEDFS_TRY(claim(source.spelling, arguments.source_options.With(source.settings, true)));
    if (!IsView(source.spelling)) continue;
    FEEDFS_ASSIGN(const Input view, OpenView(source, arguments));
    for (const Origin& origin : view.origins)
      FEEDFS_TRY(claim(origin.address.name, arguments.source_options.With(origin.address.settings, false)));
  }
  for (const Recipe::Table& table : recipe.tables) {
    if (IsUrl(table.spelling)) FEEDFS_TRY(claim(table.spelling, OptionsFor(table, recipe, arguments)));
  }
  return {};
}

// A pattern stands for the views that match it now, so that a refresh does not take in later ones.
Result<std::vector<std::string>> SpellExcluded(const SnapshotArguments& arguments) {
  std::vector<std::string> views;
  for (const std::string& typed : arguments.recipe.exclude) {
    const std::string name = IsView(typed) ? typed.substr(kViewScheme.size()) : typed;
    FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(arguments.data_dir));
    FEEDFS_ASSIGN(const std::vector<std::string> stored, store.Names());
    if (name.find_first_of("*?") == std::string::npos || std::ranges::count(stored, name) > 0) {
      views.push_back(name);
      continue;
    }
    const size_t before = views.size();
    std::ranges::copy_if(stored, std::back_inserter(views), [&](const std::string& view) {
      return view != arguments.replaces && fnmatch(name.c_str(), view.c_str(), 0) == 0;
    });
    if (views.size() == before) LogInfo(fmt::format("no view matches --exclude {}", ShellQuote(typed)));
  }
  return views;
}

Status GatherAids(Recipe& recipe, const SnapshotArguments& arguments, Ingredients& ingredients) {
  for (const std::string& view : recipe.exclude) {
    FEEDFS_ASSIGN(Input input, OpenView({.spelling = std::string(kViewScheme) + view}, arguments));
    ingredients.excluded.push_back(std::move(input));
  }
  if (!recipe.embeddings.empty()) {
    // Not resolved, since its list of paths lies beside the name that was given.
    if (!IsUrl(recipe.embeddings))
      recipe.embeddings = std::filesystem::absolute(ExpandTilde(recipe.embeddings));
    FEEDFS_ASSIGN(ingredients.embeddings, Embeddings::Open(recipe.embeddings, recipe.encoding));
  }
  if (Result<ScoreStore> scores = ScoreStore::Locate(arguments.data_dir); scores.ok())
    ingredients.scores = *std::move(scores);
  return {};
}

// Borrows the catalog that a mount shows, and respells `source` as what the mount was made from. None if the
// path is to be listed like any other.
Result<std::optional<Input>> OpenMount(Recipe::Source& source) {
  const Result<MountEntry> mount = FindMount(source.spelling);
  Result<ControlConnection> connection =
      mount.ok() ? Ask(*mount, "catalog " + Hex(PathInMount(*mount, source.spelling))) : mount.status();
  if (!connection.ok()) {
    if (connection.status().code() == Code::kStale) return connection.status();
    if (!source.live) return std::optional<Input>();
    return Status(Code::kNotFound,
                  source.spelling + " was a feedfs mount when the view was made; mount it again");
  }
  FEEDFS_ASSIGN(const std::string line, ReceiveAnswer(*mount, *connection));
  const nlohmann::json answer = nlohmann::json::parse(line);
  if (answer.contains("problem")) {
    return Status(Code::kNotFound, fmt::format("cannot use {}: {}; check the path", source.spelling,
                                               answer.at("problem").get<std::string>()));
  }
  const auto bytes = [&](const char* key) { return FromHex(answer.at(key).get<std::string>()); };
  FEEDFS_ASSIGN(
      const Fd file,
      OpenFile(fmt::format("/proc/{}/fd/{}", connection->peer_pid(), answer.at("fd").dump()), O_RDONLY));
  FEEDFS_ASSIGN(const std::shared_ptr<Catalog> catalog, Catalog::Open(file));
  const std::vector<Origin> origins = catalog_format::DecodeInfo(bytes("info")).value().origins;
  const std::string path = bytes("path");
  FEEDFS_ASSIGN(Input input, Within({.name = source.spelling, .catalog = catalog, .origins = origins}, path));

  const std::string spelling = bytes("spelling");
  // A source of one object has no folder to name.
  source.live =
      spelling.empty() ||
      (!IsView(spelling) && (!input.top.is_folder || (!path.empty() && !CanSpellFolder(spelling, path))));
  if (!source.live) source.spelling = input.name = path.empty() ? spelling : spelling + "/" + path;
  if (!source.live && !IsView(spelling))
    source.settings.merge(SourceSettings(origins.front().address.settings));
  return std::optional(std::move(input));
}

Status SayWhatWasLeftOut(const Catalog& catalog) {
  for (size_t reason = 0; reason < kLeftOutTexts.size(); ++reason) {
    const uint64_t count = catalog.info().left_out[reason];
    FEEDFS_TRY(catalog.ForEachLeftOut(static_cast<LeftOut>(reason), [&](std::string_view path) {
      LogInfo(fmt::format("left out {} ({}): '{}'{}", FormatCount(count, "object"),
                          kLeftOutTexts[reason].explanation, path,
                          count > 1 ? " and others, which 'feedfs ls --left-out' names" : ""));
      return false;
    }));
  }
  return {};
}

Result<Input> List(Recipe::Source& source, const Recipe& recipe, const SnapshotArguments& arguments,
                   SourceSet& opened) {
  FEEDFS_ASSIGN(const CacheDirectory cache, CacheDirectory::Locate(arguments.cache_dir));
  FEEDFS_ASSIGN(std::unique_ptr<Source> fresh,
                OpenSource(source.spelling,
                           OptionsFor(source.spelling, recipe, arguments).With(source.settings, true)));
  Source& store = opened[opened.Add(std::move(fresh))];
  source.settings = store.settings();
  FEEDFS_TRY(CheckCacheIsOutside(store.name(), cache));
  FEEDFS_TRY(cache.Prepare());
  std::optional<Progress> progress("listing");
  const ListingOptions options{.max_age = arguments.max_age,
                               .offline = arguments.source_options.offline,
                               .keep_junk = recipe.keep_junk,
                               .progress = [&](uint64_t objects) { progress->Count(objects, "object"); }};
  FEEDFS_ASSIGN(Snapshot snapshot, ListingStore(cache.listings()).Load(store, options));
  progress.reset();
  const std::shared_ptr<Catalog> catalog = std::move(snapshot.catalog);
  if (snapshot.reused) LogInfo("using the listing from " + FormatAge(catalog->info().listed_at));
  if (recipe.expand == Recipe::Expand::kNo) FEEDFS_TRY(SayWhatWasLeftOut(*catalog));
  return Input{
      store.name(), catalog, catalog->root(), "", {{store.address(), catalog->info().origins.front().root}}};
}

Result<Input> ListOrOpenExport(Recipe::Source& source, const Recipe& recipe,
                               const SnapshotArguments& arguments, SourceSet& opened) {
  const SourceOptions options = OptionsFor(source.spelling, recipe, arguments).With(source.settings, true);
  FEEDFS_ASSIGN(std::optional<Input> view, OpenExport(source.spelling, options, arguments, false));
  if (view) {
    source.settings = options.ToSettings();
    return *std::move(view);
  }
  FEEDFS_ASSIGN(Input listed, List(source, recipe, arguments, opened));
  const Result<Entry> only = listed.catalog->Resolve(NameOf(SplitAt(source.spelling, '#').first));
  if (listed.top.files != 1 || !only.ok() || only->is_folder || only->size < kSmallestExport) return listed;
  FEEDFS_ASSIGN(view, OpenExport(source.spelling, options, arguments, true));
  return view.value_or(std::move(listed));
}

// `steer` tells whether the flags are meant for this input's origins, which have settings of their own.
Result<Input> Load(Recipe::Source& source, const Recipe& recipe, bool steer,
                   const SnapshotArguments& arguments, SourceSet& opened) {
  if (steer) {
    SourceOptions given = arguments.source_options.With(source.settings, true);
    // They are stored, even if no origin has a use for them.
    if (!given.endpoint_url.empty() && given.endpoint_url != kAwsEndpoint)
      FEEDFS_TRY(ParseEndpoint(given.endpoint_url).status());
    source.settings = given.ToSettings();
  }
  const SourceOptions flags =
      SourceOptions{.offline = true, .context = arguments.source_options.context}.With(source.settings,
                                                                                       false);
  std::optional<Input> input;
  if (IsView(source.spelling)) {
    FEEDFS_ASSIGN(input, OpenView(source, arguments));
  } else if (IsLocalPath(source.spelling)) {
    FEEDFS_ASSIGN(input, OpenMount(source));
  }
  if (!input) return ListOrOpenExport(source, recipe, arguments, opened);
  if (flags.ToSettings().empty()) return *std::move(input);
  std::vector<std::string> all = SpellingsIn(recipe, &source);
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

Result<Recipe> RecipeOf(const SnapshotArguments& arguments) {
  Recipe recipe = arguments.recipe;
  for (const std::string& argument : arguments.sources) recipe.sources.push_back(SplitOffFolder(argument));
  for (Recipe::Source& source : recipe.sources) {
    if (IsView(source.spelling)) {
      source.spelling.replace(0, kViewScheme.size(), kViewScheme);
      while (source.spelling.ends_with('/') && source.spelling != kViewScheme) source.spelling.pop_back();
    } else {
      FEEDFS_ASSIGN(const auto store,
                    OpenSource(ExpandTilde(source.spelling), OptionsFor(source.spelling, recipe, arguments)));
      source.spelling = store->name();
    }
  }
  for (Recipe::Table& table : recipe.tables) {
    if (table.on.empty()) table.on = arguments.default_on;
  }
  if (recipe.tables.empty() && !arguments.default_on.empty()) {
    return Status(Code::kInvalid,
                  "--on names a column of a table, and there is none; give one with --labels");
  }
  if (std::ranges::count(recipe.tables, kStandardInput, &Recipe::Table::spelling) > 1) {
    return Status(Code::kInvalid, "only one table can come from standard input; give the others as files");
  }
  for (const Recipe::Source& source : recipe.sources) {
    const auto is = [&](const char* extension) { return ToLower(source.spelling).ends_with(extension); };
    if (recipe.tables.empty() || recipe.sources.size() == 1 || source.spelling.starts_with('@') ||
        !(is(".csv") || is(".tsv") || is(".json") || is(".jsonl")))
      continue;
    LogWarning(source.spelling +
               " is taken as a source; if it is a table to join, give it a --labels of its own");
  }
  FEEDFS_ASSIGN(recipe.exclude, SpellExcluded(arguments));
  FEEDFS_TRY(recipe.Check());
  return recipe;
}

Status CheckCacheIsOutside(const std::string& source, const CacheDirectory& cache) {
  if (!IsLocalPath(source) || !IsWithin(cache.root, source)) return {};
  return OwnDirectory{cache.root, "--cache-dir"}.Refusal(source);
}

std::string NameOf(const Recipe& recipe) {
  std::string name;
  for (const Recipe::Source& source : recipe.sources) name += (name.empty() ? "" : " + ") + source.spelling;
  return name;
}

Result<Ingredients> GatherIngredients(Recipe recipe, const SnapshotArguments& arguments,
                                      const Catalog* previous, SourceSet& opened) {
  Ingredients ingredients{.name = NameOf(recipe), .previous = previous};
  if (!arguments.source_options.headers.empty()) FEEDFS_TRY(ClaimHeaders(recipe, arguments));
  FEEDFS_TRY(GatherAids(recipe, arguments, ingredients));
  for (size_t i = 0; i < recipe.tables.size(); ++i) {
    FEEDFS_ASSIGN(
        ingredients.tables.emplace_back(),
        LoadTable(recipe.tables[i], recipe, OptionsFor(recipe.tables[i], recipe, arguments), previous, i));
  }
  // Beside a bucket, --endpoint-url and the like are that bucket's.
  const bool steer = std::ranges::none_of(recipe.tables, IsUrl, &Recipe::Table::spelling) &&
                     std::ranges::all_of(recipe.sources, [](const Recipe::Source& source) {
                       return IsView(source.spelling) || IsLocalPath(source.spelling);
                     });
  for (Recipe::Source& source : recipe.sources) {
    FEEDFS_ASSIGN(Input input, Load(source, recipe, steer, arguments, opened));
    if (!source.folder.empty()) input.folder = source.folder + "/";
    ingredients.inputs.push_back(std::move(input));
  }
  if (recipe.expand != Recipe::Expand::kNo) {
    FEEDFS_TRY(ExpandInputs(ingredients.inputs, recipe, arguments));
    for (const Input& input : ingredients.inputs) FEEDFS_TRY(SayWhatWasLeftOut(*input.catalog));
  }
  ingredients.recipe = std::move(recipe);
  return ingredients;
}

}  // namespace feedfs
