#include "views/store/view_export.h"
#include "base/compression.h"
#include "base/hash.h"
#include "tests/views/cook.h"

namespace feedfs::test {
namespace {

constexpr size_t kFirstLineSize = 21;

std::string AnExport() {
  const Recipe recipe{.where = {"n > 0"}, .layout = "{label}/{name}"};
  return Must(
      ExportView(*Must(Cook({InputOf({"a", "b", "._c"})}, recipe, {"f,label,n\na,x,1\nb,yy,2"})), "name"));
}

Result<std::shared_ptr<Catalog>> Import(const std::string& bytes) {
  const Fd file = Must(OpenScratchFile(""));
  FEEDFS_TRY(ImportView(bytes, "name", 1, file));
  return {Must(Catalog::Open(file))};
}

// With `change` applied to the inside of each block, and a checksum that holds.
std::string Forged(const std::string& bytes, const std::function<void(std::string&)>& change) {
  Encoder out;
  out.Raw(bytes.substr(0, kFirstLineSize));
  for (Decoder in(std::string_view(bytes).substr(kFirstLineSize)); in.rest().size() > 16;) {
    out.Varint(in.Varint());
    std::string block = Decompress(in.String(), kMiB).value();
    change(block);
    out.String(Compress(block));
  }
  const Hash128 hash = HashTo128(out.bytes());
  return out.Fixed64(hash.high).Fixed64(hash.low).Take();
}

TEST(ViewExport, AnyDamageIsRefused) {
  const std::string bytes = AnExport();
  ASSERT_EQ(Outcome(Import(bytes)), "x/a yy/b");
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string flipped = bytes;
    flipped[i] ^= 4;
    EXPECT_FALSE(Import(flipped).ok()) << i;
    EXPECT_FALSE(Import(bytes.substr(0, i)).ok()) << i;
  }
  EXPECT_THAT(Outcome(Import("feedfs view export 12\n" + bytes)), HasSubstr("upgrade feedfs"));
}

TEST(ViewExport, AForgedOneCannotBreakTheTreeOrAHeader) {
  const auto with = [](const std::string& old_text, const std::string& new_text) {
    return Outcome(Import(Forged(AnExport(), [&](std::string& block) {
      if (const size_t at = block.find(old_text); at != std::string::npos)
        block.replace(at, old_text.size(), new_text);
    })));
  };
  EXPECT_EQ(with("yy/b", "zz/b"), "x/a zz/b");
  for (const char* path : {"../b", "y//b", "aa/b", "x/a/", "/y/b"})
    EXPECT_THAT(with("yy/b", path), HasSubstr("damaged")) << path;
  EXPECT_THAT(with("\4yy/b", "\5x/a/b"), HasSubstr("damaged"));
  EXPECT_THAT(with("v1", "\r\n"), HasSubstr("damaged"));
}

TEST(ViewExport, AForgedOneIsRefusedOrUsable) {
  const std::string bytes = AnExport();
  int accepted = 0;
  for (uint64_t seed = 0; seed < 600; ++seed) {
    Random random(seed);
    const auto view = Import(Forged(bytes, [&](std::string& block) {
      if (random.OneIn(5)) block[random.Below(block.size())] = static_cast<char>(random.Below(256));
    }));
    if (!view.ok()) continue;
    ++accepted;
    EXPECT_EQ(Must(Cook({InputOf(*view)}, {}))->root().files, 2) << "seed " << seed;
  }
  EXPECT_GT(accepted, 100);
  EXPECT_LT(accepted, 550);
}

}  // namespace
}  // namespace feedfs::test
