// From SOURCE arguments to bytes, on local folders and with no mount.
#include "dataset/dataset.h"

#include "dataset/resolve_recipe.h"
#include "dataset/stored_views.h"
#include "tests/support/read_whole.h"

namespace feedfs::test {
namespace {

class DatasetTest : public ::testing::Test {
 protected:
  DatasetTest() {
    for (const char* path : {"pets/cat/1.jpg", "pets/cat/2.jpg", "pets/dog/3.jpg", "split=train/4.jpg"})
      WriteFile(home_ / path, std::string("bytes of ") + path);
  }

  DatasetConfig Config(std::vector<std::string> sources) const {
    return {.sources = std::move(sources), .cache_dirs = {home_ / "cache"}, .data_dir = home_ / "data"};
  }

  static Result<std::unique_ptr<Dataset>> Open(const DatasetConfig& config) {
    FEEDFS_ASSIGN(Recipe recipe, RecipeOf(config));
    FEEDFS_ASSIGN(std::unique_ptr<Dataset> dataset, Dataset::Load(std::move(recipe), config));
    FEEDFS_TRY(dataset->Start());
    return dataset;
  }

  static std::vector<std::string> Paths(const Dataset& dataset) {
    std::vector<std::string> paths;
    const Catalog& catalog = dataset.catalog();
    EXPECT_OK(catalog.ForEachFile(kRootEntry, catalog.root().end, [&](const Entry&, std::string_view path) {
      paths.emplace_back(path);
      return true;
    }));
    return paths;
  }

  void CreateCats() {
    DatasetConfig config = Config({home_ / "pets"});
    config.recipe.where = {"label = 'cat'"};
    Must(CreateView(config, "cats", false));
  }

  TempDir home_;
};

TEST_F(DatasetTest, ShowsOneSourceAsItIs) {
  const auto dataset = Must(Open(Config({home_ / "pets"})));
  EXPECT_THAT(Paths(*dataset), ElementsAre("cat/1.jpg", "cat/2.jpg", "dog/3.jpg"));
  EXPECT_EQ(dataset->loaded().uri, home_ / "pets");
  EXPECT_EQ(Must(ReadWhole(*dataset, "dog/3.jpg")), "bytes of pets/dog/3.jpg");
  EXPECT_EQ(ReadWhole(*dataset, "dog/1.jpg").status().code(), Code::kNotFound);
}

TEST_F(DatasetTest, PutsSourcesInTheirFoldersAndTakesAPathWithAnEqualsSignWhole) {
  const auto dataset = Must(Open(Config({"a/=" + home_ / "pets/dog", home_ / "split=train"})));
  EXPECT_THAT(Paths(*dataset), ElementsAre("4.jpg", "a/3.jpg"));
  EXPECT_EQ(dataset->loaded().uri, "");
  EXPECT_EQ(Must(ReadWhole(*dataset, "a/3.jpg")), "bytes of pets/dog/3.jpg");
  EXPECT_EQ(Must(ReadWhole(*dataset, "4.jpg")), "bytes of split=train/4.jpg");
}

TEST_F(DatasetTest, OpensAStoredViewAsASourceAndBesideItsSource) {
  CreateCats();
  EXPECT_THAT(Paths(*Must(Open(Config({"view://cats"})))), ElementsAre("cat/1.jpg", "cat/2.jpg"));
  EXPECT_THAT(Paths(*Must(Open(Config({"view://cats/cat"})))), ElementsAre("1.jpg", "2.jpg"));
  const auto dataset = Must(Open(Config({home_ / "pets"})));
  EXPECT_EQ(Must(ReadWhole(*dataset, ".views/cats/cat/2.jpg")), "bytes of pets/cat/2.jpg");
  EXPECT_EQ(ReadWhole(*dataset, ".views/cats/dog/3.jpg").status().code(), Code::kNotFound);
}

TEST_F(DatasetTest, ExcludesTheViewsThatAPatternMatches) {
  CreateCats();
  DatasetConfig config = Config({home_ / "pets"});
  config.recipe.exclude = {"c*"};
  EXPECT_THAT(Must(RecipeOf(config)).exclude, ElementsAre("cats"));
  EXPECT_THAT(Paths(*Must(Open(config))), ElementsAre("dog/3.jpg"));
}

TEST_F(DatasetTest, NamesWhatIsWrongWithASource) {
  CreateCats();
  const auto failure = [&](const std::string& source) { return Explain(Open(Config({source})).status()); };
  EXPECT_THAT(failure(home_ / "absent"), HasSubstr("check the path"));
  EXPECT_THAT(failure("ftp://host/folder"), HasSubstr("ftp:// sources are not supported"));
  EXPECT_THAT(failure("view://cats/dog"), HasSubstr("there is nothing at view://cats/dog"));
  EXPECT_THAT(failure(home_.path()), HasSubstr("--cache-dir"));
}

TEST_F(DatasetTest, NeverServesAFileThatChangedAfterTheListing) {
  const auto dataset = Must(Open(Config({home_ / "pets"})));
  WriteFile(home_ / "pets/cat/1.jpg", "other bytes, and more of them");
  EXPECT_EQ(ReadWhole(*dataset, "cat/1.jpg").status().code(), Code::kStale);
}

}  // namespace
}  // namespace feedfs::test
