#include <set>

#include "catalog/catalog_packer.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

using Keys = std::vector<std::string>;

// Checks that each member leads to the same one.
std::set<Keys> PacksOf(const std::vector<ListedObject>& objects) {
  const std::shared_ptr<const Catalog> catalog = CatalogOf(objects);
  const CatalogPacker packer(catalog, 1);
  std::set<Keys> packs;
  size_t packed = 0;
  EXPECT_OK(catalog->ForEachFile(0, catalog->root().end, [&](const Entry& file, std::string_view path) {
    Keys keys;
    uint64_t size = 0;
    for (const ObjectRef& member : packer.PackOf(file.id).members) {
      keys.push_back(member.key);
      size += member.size;
    }
    EXPECT_LE(size, kPackSize);
    EXPECT_EQ(std::ranges::count(keys, catalog->ObjectOf(file, path).key),
              file.size > 0 && file.size <= 256 * kKiB);
    packed += keys.empty() ? 0 : 1;
    packs.insert(keys);
    return true;
  }));
  size_t members = 0;
  for (const Keys& keys : packs) members += keys.size();
  EXPECT_EQ(members, packed);
  return packs;
}

TEST(CatalogPacker, EachSmallFileIsInOnePackAndANewFileChangesFew) {
  Random random(1);
  std::vector<ListedObject> objects;
  for (int i = 0; i < 9000; ++i) {
    const uint64_t size = random.OneIn(50) ? random.Below(2) * kMiB : random.Below(200'000);
    objects.push_back({fmt::format("{:03}/{:05}", i / 30, i), std::to_string(random.Below(kGiB)), size});
  }
  const std::set<Keys> before = PacksOf(objects);
  EXPECT_LT(before.size(), objects.size() / 7);
  objects.push_back({"000/new", "1", 5000});
  size_t changed = 0;
  for (const Keys& keys : PacksOf(objects)) changed += before.contains(keys) ? 0 : 1;
  EXPECT_TRUE(changed > 0 && changed < 30) << changed;
}

}  // namespace
}  // namespace feedfs::test
