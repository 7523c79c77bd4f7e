#include <fmt/ranges.h>

#include "prefetch/order/indexes.h"
#include "tests/views/cook.h"

namespace feedfs::test {
namespace {

using testing::Contains;

std::vector<std::string> Indexes(const Catalog& catalog, const IndexClues& clues) {
  std::vector<std::string> lists;
  for (const Order::Ptr& index : Must(MakeIndexes(catalog, clues))) {
    Paths paths;
    for (const FileNumber file : index->files())
      paths.push_back(Must(catalog.PathOf(Must(catalog.Get(file)))));
    lists.push_back(fmt::format("{}", fmt::join(paths, " ")));
  }
  return lists;
}

TEST(Indexes, AreThoseOfRealDatasets) {
  const Paths files = {"a/10.jpg",    "a/9.PNG",     "a/n.txt",   "a/w.webp", "a/s/1.jpg",
                       "a/s-b/1.jpg", "a/s/x/1.jpg", "a-b/1.jpg", "B/1.jpg",  "loose.jpg"};
  EXPECT_THAT(
      Indexes(*InputOf(files).catalog, {.extensions = {".jpg"}}),
      testing::IsSupersetOf(
          {"B/1.jpg a/10.jpg a/9.PNG a/w.webp a/s/1.jpg a/s-b/1.jpg a/s/x/1.jpg a-b/1.jpg",   // ImageFolder
           "B/1.jpg a-b/1.jpg a/10.jpg a/s-b/1.jpg a/s/1.jpg a/s/x/1.jpg loose.jpg",          // sorted(glob)
           "a-b/1.jpg a/9.PNG a/10.jpg a/s-b/1.jpg a/s/1.jpg a/s/x/1.jpg B/1.jpg loose.jpg",  // timm
           "loose.jpg B/1.jpg a-b/1.jpg a/10.jpg a/s-b/1.jpg a/s/1.jpg a/s/x/1.jpg"}));       // os.walk
}

TEST(Indexes, FollowATablesRows) {
  const auto view =
      Must(Cook({InputOf({"a.wav", "b.wav", "c.wav", "d.wav"})}, {}, {"file,n\nc,1\na,2\nb,3"}));
  EXPECT_THAT(Indexes(*view, {.extensions = {".wav"}}), Contains("c.wav a.wav b.wav"));
}

TEST(Indexes, NaturalKeysCompareAsTimmsDo) {
  const Paths sorted = {"1", "2a", "010", "11", "a", "A2", "a10", "a10.b", "a_1", "ab"};
  EXPECT_TRUE(std::ranges::is_sorted(sorted, {}, NaturalKey));
}

TEST(Sidecars, AreLearntInTheirUsualForms) {
  for (const Paths& forms :
       std::vector<Paths>{{"images/{0}.jpg", "masks/{0}.png"},
                          {"{0}.jpg", "{0}.txt", "{0}.json"},
                          {"d/images/c{1}/{0}.png", "d/labels/c{1}/{0}_mask.png"},
                          {"c{1}/img/img_{0}.png", "c{1}/seg/seg_{0}.png"},
                          {"c{1}/{0}.png", "c{1}/gt/{0}.png"},
                          {"{0}/{0}_t1.nii.gz", "{0}/{0}_t2.nii.gz", "{0}/{0}_seg.nii.gz"}}) {
    Paths reads;
    for (const int sample : {407, 12, 9981, 35, 700, 2266, 58, 143}) {
      for (const std::string& form : forms)
        reads.push_back(fmt::format(fmt::runtime(form), sample, sample % 5));
    }
    const std::vector<SidecarRule> rules = LearnSidecars(reads);
    ASSERT_EQ(rules.size(), forms.size() - 1) << forms[0];
    for (size_t i = 0; i < rules.size(); ++i) {
      EXPECT_EQ(rules[i].Apply(fmt::format(fmt::runtime(forms[i]), 6, 9)),
                fmt::format(fmt::runtime(forms[i + 1]), 6, 9));
    }
  }
}

TEST(Sidecars, AreNotSeenInFilesThatAreReadInOrder) {
  for (int step = 1; step <= 100; ++step) {
    Paths reads;
    for (int i = 0; i < 24; ++i) reads.push_back(fmt::format("a/{:05}.jpg", step * i));
    EXPECT_THAT(LearnSidecars(reads), testing::IsEmpty()) << step;
  }
}

TEST(Indexes, NaturalOrderIsTheFirstToGiveWayToMemory) {
  const auto catalog = CatalogOf({{"10.png", "v", 1}, {"9.png", "v", 1}});
  const IndexClues clues{.extensions = {".png"}};
  EXPECT_EQ(Must(MakeIndexes(*catalog, clues)).size(), 2);
  EXPECT_EQ(Must(MakeIndexes(*catalog, clues, 2 * kOrderBytesPerFile)).size(), 1);
  EXPECT_THAT(MakeIndexes(*catalog, clues, kOrderBytesPerFile).status().message(), HasSubstr("--memory"));
}

}  // namespace
}  // namespace feedfs::test
