#include "base/hash.h"
#include "tests/archives/packed.h"

namespace feedfs::test {
namespace {

class ChoppedStream : public ByteStream {
 public:
  ChoppedStream(std::string_view bytes, Random& random) : rest_(bytes), random_(random) {}
  Result<std::string_view> Next() override {
    return rest_.Raw(
        std::min<size_t>(rest_.rest().size(), 1 + random_.Below(random_.OneIn(2) ? 4 : 200'000)));
  }

 private:
  Decoder rest_;
  Random& random_;
};

class DecompressorTest : public ::testing::TestWithParam<int> {};

TEST_P(DecompressorTest, GoesOnFromEverySeekPoint) {
  Random random(GetParam());
  const std::string bytes = Mixture(random, 4 * kMiB);
  const Codec codec = GetParam() % 4 == 0 ? Codec::kZstd : Codec::kGzip;
  const std::string packed = Pack(codec, bytes, random, GetParam() % 2 == 0);
  const Step step{codec, false, 0, packed.size(), bytes.size()};
  const std::vector<SeekPoint> points = PointsOf(step, packed);
  ASSERT_GE(points.size(), 3);
  const SeekPoints table = SeekPoints::Of(points);
  EXPECT_TRUE(table.IsSound());
  EXPECT_LT(table.bytes().size(), packed.size() / 25);
  for (const SeekPoint& point : points) {
    ASSERT_EQ(table.Before(point.unpacked).state, point.state);
    ASSERT_EQ(table.SpanAt(point.unpacked - 1, bytes.size()).end, point.unpacked);
    ASSERT_EQ(table.PackedEnd(point.unpacked, packed.size()), point.packed);
    ChoppedStream stream(std::string_view(packed).substr(point.packed), random);
    std::string rest(bytes.size() - point.unpacked, '\0');
    ASSERT_OK(Decompressor(step, stream, point).Read(rest).status());
    ASSERT_TRUE(bytes.ends_with(rest)) << point.unpacked;
  }
}

TEST_P(DecompressorTest, DamageToGzipNeverYieldsOtherBytes) {
  Random random(GetParam());
  const std::string bytes = Mixture(random, 3000);
  const std::string packed = Gzip(bytes, 6);
  for (int round = 0; round < 200; ++round) {
    std::string damaged = packed;
    const size_t at = random.Below(packed.size());
    random.OneIn(2) ? damaged.resize(at) : void(damaged[at] ^= static_cast<char>(1 + random.Below(255)));
    ChoppedStream stream(damaged, random);
    std::string out(2 * bytes.size() + kMiB, '\0');
    const Result<size_t> size =
        Decompressor({Codec::kGzip, false, 0, damaged.size(), kUnknownSize}, stream).Read(out);
    EXPECT_TRUE(size.ok() ? out.substr(0, *size) == bytes && damaged.size() == packed.size()
                          : size.status().code() == Code::kBadArchive)
        << at;
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, DecompressorTest, ::testing::Range(0, 8));

TEST(Member, StepsMustLieWithinWhatComesBefore) {
  const Step gzip{Codec::kGzip, false, 10, 90, 1000};
  const auto decodes = [](const Member& member) { return Member::Decode(member.Encode()).has_value(); };
  EXPECT_TRUE(decodes({100, {gzip, Step::Slice(990, 10)}}));
  EXPECT_FALSE(decodes({99, {gzip, Step::Slice(990, 10)}}));
  EXPECT_FALSE(decodes({100, {gzip, Step::Slice(990, 11)}}));
  EXPECT_FALSE(decodes({100, {Step::Slice(UINT64_MAX, 2)}}));
  EXPECT_FALSE(decodes({100, {Step::Slice(0, 100), gzip}}));
  EXPECT_FALSE(decodes({100, {{Codec::kStored, true, 0, 50, 51}}}));
  EXPECT_FALSE(decodes({100}));
}

}  // namespace
}  // namespace feedfs::test
