#include <filesystem>

#include "catalog/listing_store.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

class ListingStoreTest : public ::testing::Test {
 protected:
  ListingStoreTest() {
    for (const char* key : {"a", "b", "c", "unmistakable"}) source_.Put(key, "bytes");
  }
  uint64_t Files(const ListingOptions& options) {
    return Must(store_.Load(source_, options)).catalog->root().files;
  }

  const TempDir dir_;
  MemorySource source_;
  const ListingStore store_{dir_.path()};
};

TEST_F(ListingStoreTest, ListsAfreshUnlessTheStoredOneIsYoungEnough) {
  EXPECT_EQ(store_.Load(source_, {.offline = true}).status().code(), Code::kNotFound);
  EXPECT_EQ(Files({}), 4);
  source_.Put("new", "");
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  EXPECT_EQ(Files({.max_age = std::chrono::hours(1)}), 4);
  EXPECT_EQ(Files({.offline = true}), 4);
  EXPECT_EQ(source_.listings, 1);
  EXPECT_EQ(Files({.max_age = std::chrono::milliseconds(1)}), 5);
  source_.Put("newer", "");
  EXPECT_EQ(Files({}), 6);
}

TEST_F(ListingStoreTest, AFailedListingPublishesNothing) {
  const Snapshot open = Must(store_.Load(source_, {}));
  source_.list_failure = {Code::kUnavailable, "down"};
  EXPECT_EQ(store_.Load(source_, {}).status().code(), Code::kUnavailable);
  EXPECT_EQ(Files({.offline = true}), 4);
  EXPECT_EQ(NamesIn(dir_.path()).size(), 1);
}

TEST_F(ListingStoreTest, AnyDamageIsNoticedAndListedOver) {
  Random random(1);
  for (int i = 0; i < 40; ++i) {
    ASSERT_EQ(Files({.max_age = std::chrono::hours(1)}), 4);
    ASSERT_EQ(source_.listings, i + 1);
    const std::string path = FilesBelow(dir_.path()).at(0);
    const uint64_t offset = random.Below(std::filesystem::file_size(path));
    i % 2 == 0 ? FlipByte(path, offset) : std::filesystem::resize_file(path, offset);
    ASSERT_EQ(store_.Load(source_, {.offline = true}).status().code(), Code::kCorrupt);
  }
}

TEST_F(ListingStoreTest, DamageToAnOpenCatalogIsAnErrorAndNoAbsence) {
  const Snapshot snapshot = Must(store_.Load(source_, {}));
  std::filesystem::resize_file(FilesBelow(dir_.path()).at(0), 0);
  EXPECT_OK(snapshot.catalog->Resolve("unmistakable").status());
  const std::string path = snapshot.catalog->file().ProcPath();
  FlipByte(path, Must(ReadFile(path, kMiB)).find("unmistakable"));
  EXPECT_EQ(snapshot.catalog->Resolve("unmistakable").status().code(), Code::kCorrupt);
}

TEST_F(ListingStoreTest, WithNowhereToStoreItTheListingStaysInMemory) {
  EXPECT_EQ(Must(ListingStore(dir_ / "missing").Load(source_, {})).catalog->root().files, 4);
}

}  // namespace
}  // namespace feedfs::test
