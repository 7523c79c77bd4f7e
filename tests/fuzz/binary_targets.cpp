// Others' file formats, and feedfs's own from behind their checksums.
#include "archives/codecs/decompressor.h"
#include "archives/codecs/snappy.h"
#include "archives/rows/parquet_pages.h"
#include "archives/tar/tar_reader.h"
#include "archives/zip/zip_directory.h"
#include "archives/zip/zip_member.h"
#include "backends/net/reply_parser.h"
#include "base/compression.h"
#include "base/text.h"
#include "cache/disk/extent.h"
#include "fs/announce.h"
#include "learn/images/image.h"
#include "prefetch/readahead/parquet_footer.h"
#include "tables/path_list.h"
#include "tests/fuzz/targets.h"
#include "views/store/view_export.h"
#include "views/view.h"

namespace feedfs::fuzz {
namespace {

void Unpack(const Step& step, std::string_view packed, SeekPoint from = {}) {
  MemoryStream stream(packed);
  static std::string room(256 * kKiB, '\0');
  (void)Decompressor(step, stream, std::move(from)).Read(room);
}

}  // namespace

void Zip(const std::string& input) {
  const auto part = [&](ByteRange range) {
    Require(range.begin <= range.end && range.end <= input.size(), "a range lies in the archive");
    return std::string_view(input).substr(range.begin, range.size());
  };
  const std::array<uint64_t, 2> parts = {0, input.size() / 2};
  const auto members = ReadZipDirectory(
      input.size(), [&](ByteRange range) { return std::make_unique<MemoryStream>(part(range)); },
      [](ByteRange) {}, parts);
  if (!members.ok()) return;
  for (const RawMember& member : *members) {
    if (member.kind != RawMember::Kind::kFile || member.step.size > kMiB) continue;
    const Result<std::string> bytes = Unzip(member.step, part(member.step.stored()));
    Require(!bytes.ok() || bytes->size() == member.step.size, "a member has its listed size");
  }
}

void Tar(const std::string& input) {
  MemoryStream stream(input);
  uint64_t latest = 0;
  (void)ReadTar(stream, {.size = input.size()}, [&](const RawMember& member, uint64_t next) {
    Require(std::exchange(latest, next) < next, "a scan moves on");
    Require(member.kind != RawMember::Kind::kFile || member.step.stored().end <= input.size(),
            "a member lies in the archive");
    if (member.kind == RawMember::Kind::kFile && member.step.codec == Codec::kSparse)
      Unpack(member.step, input.substr(member.step.offset, member.step.length));
    return Status();
  });
}

// The first byte tells how much of the rest is a seek point's state.
void Stream(const std::string& input) {
  if (input.empty()) return;
  const std::string_view rest = std::string_view(input).substr(1);
  const size_t state = std::min<size_t>(static_cast<uint8_t>(input[0]), rest.size());
  const std::string_view packed = rest.substr(state);
  const Codec codec = CodecOfMagic(packed);
  Unpack({.codec = codec == Codec::kStored ? Codec::kDeflate : codec,
          .length = packed.size(),
          .size = kUnknownSize},
         packed, {.state = std::string(rest.substr(0, state))});
}

void Parquet(const std::string& input) {
  (void)ParquetFooterSize(input);
  // With its size put right, which mutations would seldom manage.
  std::string tail = input;
  for (const int shift : {0, 8, 16, 24}) tail.push_back(static_cast<char>(input.size() >> shift));
  for (const ColumnChunk& chunk : ReadColumnChunks(tail + "PAR1", kGiB))
    Require(chunk.range.begin <= chunk.range.end && chunk.range.end <= kGiB, "a chunk lies in the file");
}

// A chunk of a medium, after a byte each for its codec, its two greatest levels, its slots and its rows.
void Pages(const std::string& input) {
  constexpr std::array kCodecs = {"uncompressed", "snappy",  "gzip",      "zstd",
                                  "brotli",       "lz4_raw", "lz4_hadoop"};
  constexpr size_t kStart = 5;
  if (input.size() < kStart) return;
  const auto byte = [&](size_t at) -> uint64_t { return static_cast<uint8_t>(input[at]); };
  const Shard::Medium medium{.definition = byte(1), .repetition = byte(2)};
  const Shard::Chunk chunk{
      .range = {kStart, input.size()}, .slots = byte(3), .codec = kCodecs.at(byte(0) % kCodecs.size())};
  MemoryGate gate(kGiB);
  MemoryGate::Lease lease(gate, 0);
  uint64_t spent = 0;
  MemoryStream stream(std::string_view(input).substr(kStart));
  StreamCursor cursor(stream);
  const Result<std::string> cells = ScanChunk(
      {medium, chunk, byte(4), kStart, lease, [&](uint64_t bytes) { return (spent += bytes) < kMiB; },
       [](std::span<const Step>, std::string_view) {}, [](uint64_t) {}},
      cursor);
  if (!cells.ok()) return;
  for (Decoder in(*cells); !in.rest().empty();) {
    const Cell cell = Cell::DecodeFrom(in);
    if (!cell.has_bytes()) continue;
    const std::optional<Member> member =
        Member::Decode(Encoder().Varint(input.size()).Raw(cell.steps).bytes());
    Require(member && member->steps.back().size == cell.size, "a value lies in the file");
    std::string bytes = input;
    for (const Step& step : member.value_or(Member()).steps) {
      const std::string stored = std::exchange(bytes, "").substr(step.offset, step.length);
      MemoryStream packed(stored);
      bytes = step.is_slice() ? stored : std::string(step.size, '\0');
      Require(step.is_slice() || Decompressor(step, packed).Read(bytes).ok(),
              "a value that was found can be read");
    }
  }
}

// A stream, after a byte each for a range's beginning and size. The same bytes also serve as a cut's state.
void Snappy(const std::string& input) {
  if (input.size() < 3) return;
  const std::string_view stored = std::string_view(input).substr(2);
  const uint64_t size = Decoder(stored).Varint() % kMiB;
  const uint64_t begin = static_cast<uint8_t>(input[0]);
  const ByteRange range = ByteRange{begin, begin + static_cast<uint8_t>(input[1])}.Intersect({0, size});
  Step step{.codec = Codec::kSnappy, .length = stored.size(), .size = size};
  if (const Result<SnappyMap> map = SnappyMap::Of(step, stored); map.ok() && !range.empty()) {
    if (const std::optional<Step> cut = map->Cut(range)) {
      const std::string part(stored.substr(cut->offset, cut->length));
      const Result<std::string> bytes = cut->is_slice() ? part : Unsnap(*cut, part);
      Require(bytes.ok() && *bytes == map->bytes().substr(range.begin, range.size()),
              "a cut gives its range");
    }
  }
  step.state = stored.substr(stored.size() - std::min<size_t>(stored.size(), begin));
  (void)Unsnap(step, stored);
}

void Records(const std::string& input) {
  (void)catalog_format::DecodeEntry(1, input);
  (void)catalog_format::DecodeInfo(input);
  (void)ViewDescription::Decode(input);
  (void)Table::Decode(input);
  if (const std::optional<Member> member = Member::Decode(input))
    Require(Member::Decode(member->Encode()).has_value(), "a member can be stored again");
  const std::optional<Extent> extent = Extent::Decode(Extent::KeyFor({}, kGiB), input);
  Require(!extent || extent->range.size() <= kMaxExtentSize, "an extent keeps to its limit");
  for (const auto& [path, range] : DecodeAnnouncement(input).paths) {
    Require(path.data() + path.size() <= input.data() + input.size(), "a path lies in the announcement");
    Require(range.begin <= range.end, "a range does not wrap round");
  }
  (void)ArchiveIndex::Decode({&input, 1});
  (void)Shard::Decode(input);
  if (const SeekPoints points(input); points.IsSound()) {
    Require(points.Before(kMiB).unpacked <= kMiB, "a seek point comes before its offset");
    (void)points.SpanAt(kMiB, kGiB);
    (void)points.PackedEnd(kMiB, kGiB);
  }
}

void Arrays(const std::string& input) {
  if (const Result<Matrix> matrix = Matrix::Parse(input); matrix.ok()) {
    std::vector<float> row(matrix->width());
    for (const uint64_t number : {uint64_t{0}, matrix->rows() - 1}) matrix->Load(number, row.data());
  }
  uint64_t damaged = 0;
  (void)DecodeScores(input, damaged);
  const std::string paths = input + '\0';
  Require(SplitPathList(DecodePathList(AsPathList(paths), "")) == SplitPathList(paths),
          "a list of paths is read as it was written");
}

// The input is an export's blocks, unpacked: each a byte for its kind, its bytes, and the word NEXT.
void Export(const std::string& input) {
  Encoder file;
  file.Raw("feedfs view export 1\n");
  for (std::string_view rest = input; !rest.empty();) {
    const size_t end = std::min(rest.find("NEXT", 1), rest.size());
    file.Varint(static_cast<uint8_t>(rest[0])).String(Compress(rest.substr(1, end - 1)));
    rest.remove_prefix(std::min(end + 4, rest.size()));
  }
  const Hash128 hash = HashTo128(file.bytes());
  const Result<Fd> scratch = OpenScratchFile("");
  if (!ImportView(file.Fixed64(hash.high).Fixed64(hash.low).bytes(), "name", 1, *scratch).ok()) return;
  const Result<std::unique_ptr<Catalog>> view = Catalog::Open(*scratch);
  const Catalog& tree = **view;
  const Status walked =
      tree.ForEachFile(kRootEntry, tree.root().end, [&](const Entry& entry, std::string_view path) {
        for (const std::string_view name : Split(path, '/'))
          Require(!name.empty() && name != "." && name != "..", "a path stays in the view");
        (void)tree.Locate(entry, path);
        Require(tree.Resolve(path).ok(), "a listed file is found");
        return true;
      });
  Require(walked.ok(), "an imported view can be listed");
}

void Picture(const std::string& input) {
  (void)CheckImage(input);
  const Result<Image> image = DecodeImage(input);
  Require(!image.ok() || image->rgb.size() == size_t{3} * image->width * image->height,
          "it has all its pixels");
}

void Reply(const std::string& input) {
  struct Listener : HttpHandler {
    bool OnHead(const HttpHead& head) override { return !heard.append(head.lines).empty(); }
    bool OnBody(std::string_view bytes) override { return !heard.append(bytes).empty(); }
    void OnDone(const HttpHead&, Status) override {}
    std::string heard;
  };
  const auto hear = [&](size_t step) {
    HttpHead head;
    Listener listener;
    ReplyParser parser(head, listener);
    std::optional<Status> outcome;
    for (size_t at = 0; at < input.size() && !outcome; at += step) {
      std::string_view piece = std::string_view(input).substr(at, step);
      outcome = parser.Parse(piece);
    }
    return listener.heard + outcome.value_or(parser.Close()).message();
  };
  Require(hear(1) == hear(input.size()), "it does not matter where a reply is cut");
}

}  // namespace feedfs::fuzz
