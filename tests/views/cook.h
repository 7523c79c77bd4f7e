// Makes views of made-up listings.
#pragma once

#include <map>

#include "tests/support/support.h"
#include "views/view.h"

namespace feedfs::test {

using Paths = std::vector<std::string>;

inline Input InputOf(const std::shared_ptr<Catalog>& catalog) {
  return {"s3://bucket/data", catalog, catalog->root(), "", catalog->info().origins};
}

// A file is as many bytes long as its path.
inline Input InputOf(const Paths& paths) {
  std::vector<ListedObject> objects;
  for (const std::string& path : paths)
    objects.push_back({path, "v1", path.size(), 1'700'000'000'000'000'000});
  return InputOf(CatalogOf(objects));
}

// A file's bytes are its path.
class PathsAsBytes : public FileBytes {
 public:
  Status Read(const FileSet& files, std::span<const FileId> wanted, uint64_t most,
              const Take& take) override {
    for (size_t i = 0; i < wanted.size(); ++i)
      FEEDFS_TRY(take(i, std::string(files.paths[wanted[i]].substr(0, most))));
    return {};
  }
};

inline Result<std::shared_ptr<Catalog>> Cook(std::vector<Input> inputs, Recipe recipe,
                                             const std::vector<std::string>& tables = {}) {
  ViewInputs view_inputs{
      .name = "view://test", .inputs = std::move(inputs), .bytes = std::make_unique<PathsAsBytes>()};
  recipe.sources.resize(view_inputs.inputs.size());
  recipe.tables.resize(tables.size(), {"table"});
  view_inputs.tables.assign(tables.begin(), tables.end());
  view_inputs.recipe = std::move(recipe);
  const Fd file = Must(OpenScratchFile(""));
  FEEDFS_TRY(MakeView(std::move(view_inputs), file));
  return {Must(Catalog::Open(file))};
}

// For each path, the one in the listing whose bytes it shows.
inline std::map<std::string, std::string> Contents(const Catalog& view) {
  std::map<std::string, std::string> contents;
  EXPECT_OK(view.ForEachFile(kRootEntry, view.root().end, [&](const Entry& file, std::string_view path) {
    contents.emplace(path, view.ObjectOf(file, path).key.substr(std::string_view("root/").size()));
    return true;
  }));
  return contents;
}

// The view's paths with spaces between them, or "error: " and its message.
inline std::string Outcome(const Result<std::shared_ptr<Catalog>>& view) {
  if (!view.ok()) return "error: " + view.status().message();
  std::string text;
  for (const auto& [path, source] : Contents(**view)) text += (text.empty() ? "" : " ") + path;
  return text;
}

inline std::string Outcome(const Paths& paths, const Recipe& recipe,
                           const std::vector<std::string>& tables = {}) {
  return Outcome(Cook({InputOf(paths)}, recipe, tables));
}

}  // namespace feedfs::test
