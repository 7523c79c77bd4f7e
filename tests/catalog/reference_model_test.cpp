// Random listings go to a catalog and to a model made of std::map and std::set. Every answer must agree.
#include <set>

#include "base/text.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

struct Model {
  explicit Model(const std::map<std::string, ListedObject>& objects) {
    for (const auto& [path, object] : objects) Classify(path, object);
    for (const std::string& folder : folders) {
      if (files.erase(folder) > 0) left_out[LeftOut::kShadowed].insert(folder);
    }
  }

  void Classify(const std::string& path, const ListedObject& object) {
    std::vector<std::string_view> names = Split(path, '/');
    const bool marker = names.back().empty();
    if (marker) names.pop_back();
    const auto any = [&](const std::set<std::string_view>& set) {
      return std::ranges::any_of(names, [&](std::string_view name) { return set.contains(name); });
    };
    const std::string too_long(1025, 'x');
    if (any({"", ".", "..", std::string_view("n\0l", 3), too_long}) || (marker && object.size > 0)) {
      left_out[LeftOut::kUnspellable].insert(path);
    } else if (any({"._a", ".DS_Store", "__MACOSX"})) {
      if (!marker) left_out[LeftOut::kJunk].insert(path);
    } else {
      if (!marker) files[path] = object;
      for (size_t at = path.find('/'); at != std::string::npos; at = path.find('/', at + 1)) {
        folders.insert(path.substr(0, at));
      }
    }
  }

  std::set<std::string> Children(const std::string& prefix) const {
    std::set<std::string> names;
    const auto add = [&](const std::string& path) {
      if (path.starts_with(prefix) && path.find('/', prefix.size()) == std::string::npos) {
        names.insert(path.substr(prefix.size()));
      }
    };
    for (const auto& [path, object] : files) add(path);
    for (const std::string& path : folders) add(path);
    return names;
  }

  std::map<std::string, ListedObject> files;
  std::set<std::string> folders;
  std::map<LeftOut, std::set<std::string>> left_out;
};

// Chosen to sort around the slash, and to be prefixes of each other.
const std::vector<std::string> kNames = {
    "a", "a-b", "a.b", "a0", "a b", "A", "b", "é", "\xff", "\n", std::string(1024, 'x')};
const std::vector<std::string> kOddNames = {
    "", ".", "..", std::string("n\0l", 3), std::string(1025, 'x'), "._a", ".DS_Store", "__MACOSX"};

std::map<std::string, ListedObject> RandomListing(Random& random) {
  std::map<std::string, ListedObject> objects;
  for (uint64_t count = random.Below(120); count > 0; --count) {
    std::string path;
    for (uint64_t depth = 1 + random.Below(4); depth > 0; --depth) {
      path += random.Pick(random.OneIn(12) ? kOddNames : kNames) + (depth > 1 || random.OneIn(10) ? "/" : "");
    }
    objects[path] = {path, random.Bytes(random.Below(40)),
                     random.OneIn(2) ? 0 : random.Below(uint64_t{1} << 42),
                     static_cast<int64_t>(random.Below(uint64_t{1} << 60))};
  }
  return objects;
}

void CompareFolder(const Catalog& catalog, const Model& model, const Entry& folder, const std::string& prefix,
                   std::set<uint64_t>& serials) {
  // One child at a time, as a kernel with a tiny buffer would ask.
  std::vector<Entry> children;
  for (EntryId next = folder.id + 1; next < folder.end; next = children.back().end) {
    ASSERT_OK(catalog.ForEachChild(folder, next, [&](const Entry& child) {
      children.push_back(child);
      return false;
    }));
  }
  const std::set<std::string> expected = model.Children(prefix);
  ASSERT_EQ(children.size(), expected.size()) << prefix;
  for (const auto* names : {&kNames, &kOddNames}) {
    for (const std::string& name : *names) {
      ASSERT_EQ(catalog.Lookup(folder, name).status().code(),
                expected.contains(name) ? Code::kOk : Code::kNotFound);
    }
  }

  Entry totals;
  for (const Entry& child : children) {
    const std::string path = prefix + std::string(child.name);
    ASSERT_EQ(Must(catalog.Resolve(path)).id, child.id);
    ASSERT_EQ(Must(catalog.PathOf(child)), path);
    ASSERT_TRUE(serials.insert(child.inode_number).second);
    ASSERT_EQ(child.is_folder, model.folders.contains(path));
    totals.size += child.size;
    totals.files += child.is_folder ? child.files : 1;
    if (child.is_folder) {
      ++totals.subfolders;
      CompareFolder(catalog, model, child, path + "/", serials);
      continue;
    }
    const ListedObject& listed = model.files.at(path);
    const ObjectRef object = Must(catalog.ObjectOf(child));
    ASSERT_EQ(std::tuple(object.key, object.version, object.size, child.mtime_ns),
              std::tuple("root/" + path, listed.version, listed.size, listed.mtime_ns));
  }
  ASSERT_EQ(std::tie(folder.size, folder.files, folder.subfolders),
            std::tie(totals.size, totals.files, totals.subfolders));
}

TEST(ReferenceModel, RandomTreesAgree) {
  for (uint64_t seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto objects = RandomListing(random);
    std::vector<ListedObject> listing;
    for (const auto& [path, object] : objects)
      listing.insert(listing.end(), random.OneIn(20) ? 2 : 1, object);
    if (random.OneIn(2)) random.Shuffle(listing);
    const auto catalog = CatalogOf(listing);
    Model model(objects);

    std::set<uint64_t> serials = {catalog->root().inode_number};
    CompareFolder(*catalog, model, catalog->root(), "", serials);

    auto file = model.files.begin();
    ASSERT_OK(catalog->ForEachFile(0, catalog->root().end, [&](const Entry&, std::string_view path) {
      EXPECT_TRUE(file != model.files.end() && (file++)->first == path);
      return true;
    }));
    EXPECT_TRUE(file == model.files.end());

    for (const LeftOut reason : {LeftOut::kJunk, LeftOut::kUnspellable, LeftOut::kShadowed}) {
      std::set<std::string> paths;
      ASSERT_OK(
          catalog->ForEachLeftOut(reason, [&](std::string_view path) { return paths.emplace(path).second; }));
      EXPECT_EQ(paths, model.left_out[reason]);
    }
  }
}

TEST(Catalog, InodeNumbersSurviveChangesToOtherFiles) {
  const auto before = CatalogOf({{"b/x"}, {"c"}});
  const auto after = CatalogOf({{"a"}, {"b/new"}, {"b/x"}});
  EXPECT_EQ(Must(before->Resolve("b/x")).inode_number, Must(after->Resolve("b/x")).inode_number);
}

TEST(Catalog, JunkCanBeKept) {
  const std::vector<ListedObject> objects = {{"Thumbs.db"}, {"a/.ipynb_checkpoints/x"}, {".hidden"}};
  EXPECT_EQ(CatalogOf(objects)->root().files, 1);
  EXPECT_EQ(CatalogOf(objects, true)->root().files, 3);
}

TEST(Catalog, HoldsMoreThanOneTransaction) {
  std::vector<ListedObject> objects;
  for (int i = 0; i < 120'000; ++i)
    objects.push_back({std::to_string(i % 7) + "/" + std::to_string(i), "v", 1});
  const auto catalog = CatalogOf(objects);
  EXPECT_EQ(catalog->root().size, objects.size());
  for (const ListedObject& object : objects) ASSERT_TRUE(catalog->Resolve(object.path).ok()) << object.path;
}

}  // namespace
}  // namespace feedfs::test
