#include "dataset/resolve_recipe.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "dataset/running_mount.h"
#include "dataset/table_input.h"
#include "views/store/view_store.h"

namespace feedfs {
namespace {

// Paths have equals signs too, as in split=train. One that exists, or begins as a path does, is taken whole.
Recipe::Source SplitOffFolder(const std::string& argument) {
  const size_t mark = argument.find('=');
  const bool is_path = argument.starts_with('/') || argument.starts_with("./") ||
                       argument.starts_with("../") || argument.starts_with("~/");
  if (mark == std::string::npos || mark == 0 || argument.starts_with('@') || mark > argument.find("://") ||
      (!Has(argument, "://") && (is_path || access(argument.c_str(), F_OK) == 0))) {
    return {.uri = argument};
  }
  std::string folder = argument.substr(0, mark);
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  return {folder == "." ? "" : folder, argument.substr(mark + 1)};
}

// A pattern stands for the views that match it now, so that a refresh does not take in later ones.
Result<std::vector<std::string>> ResolveExcluded(const DatasetConfig& config) {
  std::vector<std::string> views;
  for (const std::string& typed : config.recipe.exclude) {
    const std::string name = IsView(typed) ? typed.substr(kViewScheme.size()) : typed;
    FEEDFS_ASSIGN(const ViewStore store, ViewStore::Locate(config.data_dir));
    FEEDFS_ASSIGN(const std::vector<std::string> stored, store.Names());
    if (!HasAnyOf(name, "*?") || IsIn(name, stored)) {
      views.push_back(name);
      continue;
    }
    const size_t before = views.size();
    std::ranges::copy_if(stored, std::back_inserter(views), [&](const std::string& view) {
      return view != config.replaces && fnmatch(name.c_str(), view.c_str(), 0) == 0;
    });
    if (views.size() == before) LogInfo("no view matches --exclude {}", ShellQuote(typed));
  }
  return views;
}

}  // namespace

bool IsView(std::string_view uri) { return ToLower(uri.substr(0, kViewScheme.size())) == kViewScheme; }

std::vector<std::string> UrisIn(const Recipe& recipe, const Recipe::Source* except) {
  std::vector<std::string> all;
  for (const Recipe::Source& source : recipe.sources) {
    const bool is_mount = IsLocalPath(source.uri) && FindMount(source.uri).ok();
    if (&source != except) all.emplace_back(is_mount ? kViewScheme : source.uri);
  }
  for (const Recipe::Table& table : recipe.tables) all.push_back(table.uri);
  return all;
}

SourceOptions OptionsFor(const std::string& uri, const Recipe& recipe, const DatasetConfig& config) {
  const SourceOptions& options = config.source_options;
  return options.endpoint_url.empty() ? options : options.For(uri, UrisIn(recipe));
}

SourceOptions OptionsFor(const Recipe::Table& table, const Recipe& recipe, const DatasetConfig& config) {
  SourceOptions options = OptionsFor(table.uri, recipe, config);
  options.is_auxiliary = true;
  return options;
}

Result<Recipe> RecipeOf(const DatasetConfig& config) {
  Recipe recipe = config.recipe;
  for (const std::string& argument : config.sources) recipe.sources.push_back(SplitOffFolder(argument));
  for (Recipe::Source& source : recipe.sources) {
    if (IsView(source.uri)) {
      source.uri.replace(0, kViewScheme.size(), kViewScheme);
      while (source.uri.ends_with('/') && source.uri != kViewScheme) source.uri.pop_back();
    } else {
      FEEDFS_ASSIGN(const auto store,
                    OpenSource(ExpandTilde(source.uri), OptionsFor(source.uri, recipe, config)));
      source.uri = store->name();
    }
  }
  for (Recipe::Table& table : recipe.tables) {
    if (table.on.empty()) table.on = config.default_on;
  }
  if (recipe.tables.empty() && !config.default_on.empty())
    return InvalidError("--on names a column of a table, and there is none; give one with --labels");
  if (std::ranges::count(recipe.tables, kStandardInput, &Recipe::Table::uri) > 1) {
    return InvalidError("only one table can come from standard input; give the others as files");
  }
  for (const Recipe::Source& source : recipe.sources) {
    const auto is = [&](const char* extension) { return ToLower(source.uri).ends_with(extension); };
    if (recipe.tables.empty() || recipe.sources.size() == 1 || source.uri.starts_with('@') ||
        !(is(".csv") || is(".tsv") || is(".json") || is(".jsonl")))
      continue;
    LogWarning(source.uri + " is taken as a source; if it is a table to join, give it a --labels of its own");
  }
  FEEDFS_ASSIGN(recipe.exclude, ResolveExcluded(config));
  FEEDFS_TRY(recipe.Check());
  return recipe;
}

std::string NameOf(const Recipe& recipe) {
  std::string name;
  for (const Recipe::Source& source : recipe.sources) name += (name.empty() ? "" : " + ") + source.uri;
  return name;
}

}  // namespace feedfs
