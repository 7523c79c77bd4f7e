#include "dataset/resolve_recipe.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>

#include "backends/net/url.h"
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
      (argument.find("://") == std::string::npos && (is_path || access(argument.c_str(), F_OK) == 0))) {
    return {.spelling = argument};
  }
  std::string folder = argument.substr(0, mark);
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  return {folder == "." ? "" : folder, argument.substr(mark + 1)};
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

}  // namespace

bool IsView(std::string_view spelling) {
  return ToLower(spelling.substr(0, kViewScheme.size())) == kViewScheme;
}

std::vector<std::string> SpellingsIn(const Recipe& recipe, const Recipe::Source* except) {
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

std::string NameOf(const Recipe& recipe) {
  std::string name;
  for (const Recipe::Source& source : recipe.sources) name += (name.empty() ? "" : " + ") + source.spelling;
  return name;
}

}  // namespace feedfs
