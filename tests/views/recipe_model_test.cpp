// Random trees, tables and recipes, against a plain model of what they should give.
#include <fmt/format.h>

#include <set>

#include "tests/views/cook.h"
#include "views/store/view_export.h"

namespace feedfs::test {
namespace {

struct Row {
  std::string dir, stem, ext;
  std::optional<std::string> label;
  std::optional<int> score, patient;

  std::string name() const { return stem + "." + ext; }
  std::string path() const { return dir + "/" + name(); }
};

using Text = std::optional<std::string>;
using Tree = std::map<std::string, std::string>;

// An expression or a template, and what it means.
template <typename Value>
using Choice = std::pair<std::string, std::function<Value(const Row&)>>;

const std::vector<Choice<bool>> kConditions = {
    {"1", [](const Row&) { return true; }},
    {"label = 'dog'", [](const Row& r) { return r.label == "dog"; }},
    {"label != 'dog'", [](const Row& r) { return r.label && r.label != "dog"; }},
    {"score >= 9 OR score IS NULL", [](const Row& r) { return r.score.value_or(9) >= 9; }},
    {"ext = 'jpg' AND NOT score < 20", [](const Row& r) { return r.ext == "jpg" && r.score >= 20; }},
    {"path GLOB 'a/*' OR stem REGEXP '1$'",
     [](const Row& r) { return r.path().starts_with("a/") || r.stem.ends_with('1'); }},
    {"size > 10", [](const Row& r) { return r.path().size() > 10; }},
};
const std::vector<Choice<Text>> kLayouts = {
    {"", [](const Row& r) { return r.path(); }},
    {"{label}/{name}", [](const Row& r) { return r.label ? Text(*r.label + "/" + r.name()) : Text(); }},
    {"{ext}/{patient}-{stem}",
     [](const Row& r) {
       return r.patient ? Text(fmt::format("{}/{}-{}", r.ext, *r.patient, r.stem)) : Text();
     }},
    {"{dir}/{stem}", [](const Row& r) { return r.dir + "/" + r.stem; }},
};
const std::vector<Choice<Text>> kGroupings = {
    {"", [](const Row& r) { return r.dir + "/" + r.stem; }},
    {"{patient}", [](const Row& r) { return r.patient ? Text(std::to_string(*r.patient)) : Text(); }},
};

struct World {
  explicit World(uint64_t seed) : random(seed) {
    for (uint64_t sample = 0, samples = 5 + random.Below(60); sample < samples; ++sample) {
      Row row{random.Pick<std::string>({"a", "a-b", "a/b", "long/folder/name"}),
              fmt::format("s{:02}", sample)};
      std::vector<Row> labelled;
      if (sample < 3 || !random.OneIn(6)) row.patient = random.Below(12);
      for (int count = row.patient ? 1 + random.Below(several_labels ? 3 : 1) : 0; count > 0; --count) {
        row.label = random.Pick<std::string>({"dog", "dog", "cat", "ant"});
        row.score = random.OneIn(5) ? std::nullopt : std::optional<int>(random.Below(120));
        table += fmt::format("{},{},{},{}\n", row.stem, *row.label,
                             row.score ? std::to_string(*row.score) : "", *row.patient);
        labelled.push_back(row);
      }
      if (labelled.empty()) labelled.push_back(row);
      for (const char* ext : {"jpg", "txt"}) {
        if (ext[0] == 't' && !(companions && random.OneIn(2))) continue;
        for (Row& each : labelled) each.ext = ext;
        rows.insert(rows.end(), labelled.begin(), labelled.end());
        paths.push_back(rows.back().path());
      }
    }
    recipe = {
        .where = {condition.first}, .group = group.first, .layout = layout.first, .seed = random.Below(100)};
  }

  std::vector<Row> Kept() const {
    std::vector<Row> kept;
    std::ranges::copy_if(rows, std::back_inserter(kept), [&](const Row& row) {
      return condition.second(row) && layout.second(row) && group.second(row);
    });
    return kept;
  }
  // None if two files would be on one path.
  std::optional<Tree> Model(const std::function<bool(const Row&)>& chosen) const {
    Tree tree;
    for (const Row& row : Kept()) {
      if (chosen(row) && tree.emplace(*layout.second(row), row.path()).first->second != row.path())
        return std::nullopt;
    }
    return tree;
  }
  std::optional<Tree> Whole() const {
    return Model([](const Row&) { return true; });
  }
  Result<std::shared_ptr<Catalog>> Make(const Paths& listed) const {
    return Cook({InputOf(listed)}, recipe, {table});
  }
  std::string GroupOf(const std::string& path) const {
    return *group.second(*std::ranges::find(rows, path, &Row::path));
  }

  Random random;
  const bool several_labels = random.OneIn(2);
  const bool companions = random.OneIn(2);
  const Choice<bool> condition = random.Pick(kConditions);
  const Choice<Text> layout = random.Pick(kLayouts);
  const Choice<Text> group = random.Pick(kGroupings);
  std::vector<Row> rows;
  Paths paths;
  std::string table = "id,label,score,patient\n";
  Recipe recipe;
};

class RecipeModel : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Seeds, RecipeModel, testing::Range(0, 150));

TEST_P(RecipeModel, FilterAndLayoutAlsoInTwoStepsAndThroughAnExport) {
  const World world(GetParam());
  const auto joined = Must(Cook({InputOf(world.paths)}, {}, {world.table}));
  const Fd file = Must(OpenScratchFile(""));
  ASSERT_OK(ImportView(Must(ExportView(*joined, "name")), "other", 1, file));
  for (const auto& view :
       {world.Make(world.paths), Cook({InputOf(Must(Catalog::Open(file)))}, world.recipe)}) {
    if (const std::optional<Tree> expected = world.Whole()) {
      EXPECT_EQ(Contents(*Must(view)), *expected);
    } else {
      EXPECT_THAT(Outcome(view), HasSubstr("would both be at"));
    }
  }
}

// The first world from `seed` on in which no two files collide.
World SoundWorld(uint64_t seed) {
  while (!World(seed).Whole()) seed += 1000;
  return World(seed);
}

TEST_P(RecipeModel, SamplesAreExactWholeNestedAndInProportion) {
  World world = SoundWorld(GetParam());
  std::map<std::string, std::set<Text>> labels_of_group;
  for (const Row& row : world.Kept()) labels_of_group[*world.group.second(row)].insert(row.label);
  const size_t total = labels_of_group.size();
  std::set<std::string> smaller;
  for (size_t count = 1; count <= total; count += 1 + world.random.Below(12)) {
    world.recipe.sample = std::to_string(count);
    const Tree tree = Contents(*Must(world.Make(world.paths)));
    std::set<std::string> groups;
    for (const auto& [path, source] : tree) groups.insert(world.GroupOf(source));
    EXPECT_EQ(groups.size(), count);
    EXPECT_EQ(tree, world.Model([&](const Row& row) { return groups.contains(*world.group.second(row)); }));
    EXPECT_TRUE(std::ranges::includes(groups, std::exchange(smaller, groups)));
    if (world.several_labels || !world.group.first.empty()) continue;
    std::map<Text, double> excess;
    for (const auto& [group, labels] : labels_of_group) {
      excess[*labels.begin()] += (groups.contains(group) ? 1 : 0) - static_cast<double>(count) / total;
    }
    for (const auto& [label, difference] : excess) EXPECT_LT(std::abs(difference), 0.999);
  }
}

TEST_P(RecipeModel, ASplitKeepsGroupsWholeAndWhereTheyAre) {
  World world = SoundWorld(GetParam());
  world.recipe.split = "x=50,y=30,z=20";
  world.recipe.uneven_classes = Recipe::UnevenClasses::kKeep;
  const Tree all = Contents(*Must(world.Make(world.paths)));
  Tree unsplit;
  std::map<std::string, char> part_of_group;
  for (const auto& [path, source] : all) {
    EXPECT_TRUE(unsplit.emplace(path.substr(2), source).second);
    EXPECT_EQ(part_of_group.emplace(world.GroupOf(source), path[0]).first->second, path[0]);
  }
  EXPECT_EQ(unsplit, world.Whole());
  Paths fewer = {world.paths.front()};
  std::copy_if(world.paths.begin() + 1, world.paths.end(), std::back_inserter(fewer),
               [&](auto&) { return world.random.OneIn(2); });
  EXPECT_TRUE(std::ranges::includes(all, Contents(*Must(world.Make(fewer)))));
}

}  // namespace
}  // namespace feedfs::test
