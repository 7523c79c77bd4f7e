#include "archives/rows/parquet_pages.h"

#include <bit>
#include <map>

#include "archives/archive_index.h"
#include "archives/codecs/decompressor.h"
#include "archives/codecs/parquet_encodings.h"
#include "archives/codecs/snappy.h"
#include "archives/rows/page_header.h"
#include "base/hash.h"

namespace feedfs {
namespace {

std::optional<Codec> CodecNamed(std::string_view name) {
  static const std::map<std::string_view, Codec> codecs = {
      {"uncompressed", Codec::kStored}, {"snappy", Codec::kSnappy}, {"gzip", Codec::kGzip},
      {"zstd", Codec::kZstd},           {"brotli", Codec::kBrotli}, {"lz4_raw", Codec::kLz4},
      {"lz4_hadoop", Codec::kHadoopLz4}};
  const auto found = codecs.find(name);
  return found == codecs.end() ? std::nullopt : std::optional(found->second);
}

// What follows a page's header, or in version 2 its levels, once unpacked.
class PageBody {
 public:
  // `stored` is at the step's offset.
  PageBody(const ChunkScan& scan, Step step, StreamCursor& stored)
      : scan_(scan), step_(std::move(step)), in_(&stored) {
    start_ = stored.consumed();
  }

  Status Unpack() {
    if (step_.is_slice()) return {};
    FEEDFS_ASSIGN(const std::string_view stored, in_->Take(step_.length));
    if (step_.codec == Codec::kSnappy && IsReadAsStored(scan_.chunk)) {
      FEEDFS_ASSIGN(snappy_, SnappyMap::Of(step_, stored).Wrap("Snappy: "));
    } else {
      MemoryStream packed(stored);
      unpacked_.resize(step_.size);
      if (const Status read = Decompressor(step_, packed).Read(unpacked_).status(); !read.ok())
        return BadArchiveError("its {} data cannot be unpacked", NameOf(step_.codec));
    }
    in_ = &cursor_.emplace(memory_.emplace(snappy_ ? snappy_->bytes() : unpacked_));
    start_ = 0;
    return {};
  }

  uint64_t position() const { return in_->consumed() - start_; }
  uint64_t left() const { return step_.size - position(); }
  Result<std::string_view> Take(uint64_t count) {
    FEEDFS_ASSIGN(const std::string_view bytes, in_->Take(std::min(count, left())));
    return bytes.size() == count ? Result(bytes) : TooShort();
  }
  Status Pass(uint64_t count) { return count <= left() ? in_->Pass(count) : TooShort(); }
  Result<uint64_t> TakeLength() {
    FEEDFS_ASSIGN(const std::string_view length, Take(4));
    return LittleEndian(length, 0, 4);
  }

  // From the object to `range` of the body.
  std::vector<Step> StepsTo(ByteRange range) {
    if (step_.is_slice() || range.empty()) return {Step::Slice(step_.offset + range.begin, range.size())};
    if (const std::optional<Step> cut = snappy_ ? snappy_->Cut(range) : std::nullopt) return {*cut};
    if (!std::exchange(is_supplied_, true)) scan_.supply({&step_, 1}, snappy_ ? snappy_->bytes() : unpacked_);
    return {step_, Step::Slice(range.begin, range.size())};
  }
  // To what `codec` makes of `range`.
  std::vector<Step> StepsThrough(Codec codec, ByteRange range, uint64_t size) const {
    if (step_.is_slice()) return {{codec, false, step_.offset + range.begin, range.size(), size}};
    return {step_, {codec, false, range.begin, range.size(), size}};
  }

 private:
  static Status TooShort() { return BadArchiveError("a length reaches beyond its page"); }

  const ChunkScan& scan_;
  const Step step_;
  StreamCursor* in_;
  uint64_t start_ = 0;
  std::optional<SnappyMap> snappy_;
  std::string unpacked_;
  std::optional<MemoryStream> memory_;
  std::optional<StreamCursor> cursor_;
  bool is_supplied_ = false;
};

class ChunkScanner {
 public:
  ChunkScanner(const ChunkScan& scan, StreamCursor& in, Codec codec) : scan_(scan), in_(in), codec_(codec) {}

  Result<std::string> Run() {
    while (slots_ < scan_.chunk.slots) {
      const uint64_t before = position();
      const Status status = ScanPage();
      scan_.lease.Resize(0);
      if (status.code() == Code::kBadArchive)
        return DamagedAt(scan_.chunk.range.begin + before, status.message());
      FEEDFS_TRY(status);
      scan_.progress(position() - before);
    }
    if (rows_ != scan_.rows)
      return DamagedAt(scan_.chunk.range.begin, fmt::format("it has {} rows, and not {}", rows_, scan_.rows));
    return cells_.Take();
  }

 private:
  using Levels = std::vector<uint32_t>;

  uint64_t position() const { return in_.consumed() - start_; }

  Status ScanPage() {
    FEEDFS_ASSIGN(const std::optional<PageHeader> page, PageHeader::Take(in_));
    if (!page || position() + page->packed > scan_.chunk.range.size())
      return BadArchiveError("no page is there");
    if (page->type == PageHeader::kIndex) return in_.Pass(page->packed);
    if (page->slots > kMostPageValues)
      return BadArchiveError("a page has more than the limit of 16 million values");
    if (!scan_.spend(page->unpacked)) return UnpacksTooFar();
    const uint64_t offset = scan_.offset + position();
    // Plain values are passed over as they arrive.
    if (codec_ != Codec::kStored || page->crc || page->encoding != PageHeader::kPlain)
      scan_.lease.Resize(uint64_t{page->packed} + page->unpacked);
    if (!page->crc) return ScanBody(*page, offset, in_);
    FEEDFS_ASSIGN(const std::string_view stored, in_.Take(page->packed));
    if (Crc32(0, stored) != page->crc) return BadArchiveError("a page fails its CRC");
    MemoryStream checked(stored);
    StreamCursor cursor(checked);
    return ScanBody(*page, offset, cursor);
  }

  Status ScanBody(const PageHeader& page, uint64_t offset, StreamCursor& stored) {
    const bool is_v2 = page.type == PageHeader::kDataV2;
    const uint64_t levels = is_v2 ? uint64_t{page.repetition} + page.definition : 0;
    const bool is_stored = codec_ == Codec::kStored || !page.is_compressed;
    if (levels > std::min(page.packed, page.unpacked) || (is_stored && page.packed != page.unpacked))
      return BadArchiveError("the sizes of a page make no sense");
    const uint64_t end = stored.consumed() + page.packed;
    FEEDFS_ASSIGN(const std::string_view taken, stored.Take(levels));
    const std::string levels_v2(taken);
    const uint64_t size = page.unpacked - levels;
    PageBody body(scan_,
                  is_stored || size == 0 ? Step::Slice(offset + levels, size)
                                         : Step{codec_, false, offset + levels, page.packed - levels, size},
                  stored);
    FEEDFS_TRY(body.Unpack());
    if (page.type == PageHeader::kDictionary) {
      if (page.encoding != PageHeader::kPlain && page.encoding != PageHeader::kPlainDictionary)
        return Unknown(page.encoding);
      FEEDFS_ASSIGN(dictionary_, PlainValues(body, page.slots));
    } else {
      const std::string_view both = levels_v2;
      FEEDFS_ASSIGN(const Levels repetitions,
                    is_v2 ? LevelsOf(both.substr(0, page.repetition), scan_.medium.repetition, page.slots)
                          : TakeLevels(body, page.repetition, scan_.medium.repetition, page.slots));
      FEEDFS_ASSIGN(const Levels definitions,
                    is_v2 ? LevelsOf(both.substr(std::min<size_t>(page.repetition, both.size())),
                                     scan_.medium.definition, page.slots)
                          : TakeLevels(body, page.definition, scan_.medium.definition, page.slots));
      FEEDFS_TRY(AddSlots(page, body, repetitions, definitions));
    }
    return stored.Pass(end - stored.consumed());
  }

  static Status Unknown(uint32_t encoding) {
    return BadArchiveError("a page has the encoding {}, which feedfs cannot read", encoding);
  }

  Result<Levels> LevelsOf(std::string_view bytes, uint64_t greatest, uint64_t count) const {
    if (count > scan_.chunk.slots - slots_) return BadArchiveError("it has more values than the footer says");
    std::optional<Levels> levels =
        greatest == 0 ? Levels(count) : DecodeRuns(bytes, std::bit_width(greatest), count);
    if (!levels || std::ranges::any_of(*levels, [&](uint32_t level) { return level > greatest; }))
      return BadArchiveError("a page's levels are invalid");
    return *std::move(levels);
  }

  Result<Levels> TakeLevels(PageBody& body, uint32_t encoding, uint64_t greatest, uint64_t count) const {
    if (greatest == 0) return LevelsOf("", 0, count);
    if (encoding != PageHeader::kRuns) return Unknown(encoding);
    FEEDFS_ASSIGN(const uint64_t length, body.TakeLength());
    FEEDFS_ASSIGN(const std::string_view bytes, body.Take(length));
    return LevelsOf(bytes, greatest, count);
  }

  Status AddSlots(const PageHeader& page, PageBody& body, const Levels& repetitions,
                  const Levels& definitions) {
    const uint64_t count = std::ranges::count(definitions, scan_.medium.definition);
    FEEDFS_ASSIGN(std::vector<Cell> values,
                  count == 0 ? std::vector<Cell>() : ValuesOf(page.encoding, body, count));
    if (values.size() != count) return BadArchiveError("a page's values do not match its levels");
    for (size_t slot = 0, value = 0; slot < page.slots; ++slot, ++slots_) {
      Cell cell = definitions[slot] == scan_.medium.definition ? std::move(values[value++]) : Cell();
      cell.begins_row = repetitions[slot] == 0;
      if (slots_ == 0 && !cell.begins_row) return BadArchiveError("it begins in the midst of a row");
      rows_ += cell.begins_row ? 1 : 0;
      cell.EncodeTo(cells_);
    }
    return {};
  }

  Result<std::vector<Cell>> ValuesOf(uint32_t encoding, PageBody& body, uint64_t count) {
    if (encoding == PageHeader::kPlain) return PlainValues(body, count);
    const ByteRange rest{body.position(), body.position() + body.left()};
    FEEDFS_ASSIGN(const std::string_view bytes, body.Take(rest.size()));
    std::vector<Cell> values;
    if (encoding == PageHeader::kPlainDictionary || encoding == PageHeader::kRunsDictionary) {
      const std::optional<Levels> indexes =
          bytes.empty() ? std::nullopt : DecodeRuns(bytes.substr(1), static_cast<uint8_t>(bytes[0]), count);
      for (const uint32_t index : indexes.value_or(Levels())) {
        if (index >= dictionary_.size()) return BadArchiveError("an index lies beyond the dictionary");
        if (!scan_.spend(dictionary_[index].steps.size())) return UnpacksTooFar();
        values.push_back(dictionary_[index]);
      }
    } else if (encoding == PageHeader::kLengths) {
      const std::vector<ByteRange> ranges = DecodeLengths(bytes).value_or(std::vector<ByteRange>());
      for (const ByteRange range : std::span(ranges).first(ranges.size() == count ? count : 0)) {
        values.push_back(Cell::Of(bytes.substr(range.begin, range.size()),
                                  body.StepsTo({rest.begin + range.begin, rest.begin + range.end})));
      }
    } else if (encoding == PageHeader::kPrefixes) {
      return PrefixedCells(body, rest, bytes, count);
    } else {
      return Unknown(encoding);
    }
    return values;
  }

  static Result<std::vector<Cell>> PlainValues(PageBody& body, uint64_t count) {
    std::vector<Cell> values;
    while (values.size() < count) {
      FEEDFS_ASSIGN(const uint64_t size, body.TakeLength());
      if (size > body.left()) return BadArchiveError("a length reaches beyond its page");
      const ByteRange range{body.position(), body.position() + size};
      FEEDFS_ASSIGN(const std::string_view head, body.Take(std::min<uint64_t>(size, Shard::kHeadSize)));
      values.push_back(Cell::Of(head, body.StepsTo(range)));
      FEEDFS_TRY(body.Pass(size - head.size()));
    }
    // Bytes left over mean that a length was wrong. Zeros pass, since fastparquet pads with them.
    FEEDFS_ASSIGN(const std::string_view rest, body.Take(body.left()));
    if (rest.find_first_not_of('\0') != std::string_view::npos)
      return BadArchiveError("a page's values do not fill it");
    return values;
  }

  Result<std::vector<Cell>> PrefixedCells(const PageBody& body, ByteRange range, std::string_view bytes,
                                          uint64_t count) {
    std::vector<Cell> values;
    const std::optional<PrefixedValues> whole = DecodePrefixed(bytes, kLargestPage);
    if (!whole || whole->ranges.size() != count) return values;
    if (!scan_.spend(whole->bytes.size())) return UnpacksTooFar();
    std::vector<Step> steps = body.StepsThrough(Codec::kPrefixed, range, whole->bytes.size());
    scan_.supply(steps, whole->bytes);
    steps.emplace_back();
    for (const ByteRange value : whole->ranges) {
      steps.back() = Step::Slice(value.begin, value.size());
      values.push_back(Cell::Of(std::string_view(whole->bytes).substr(value.begin, value.size()), steps));
    }
    return values;
  }

  const ChunkScan& scan_;
  StreamCursor& in_;
  const Codec codec_;
  const uint64_t start_ = in_.consumed();
  std::vector<Cell> dictionary_;
  Encoder cells_;
  uint64_t slots_ = 0;
  uint64_t rows_ = 0;
};

}  // namespace

bool IsReadAsStored(const Shard::Chunk& chunk) {
  const std::optional<Codec> codec = CodecNamed(chunk.codec);
  return codec == Codec::kStored || (codec == Codec::kSnappy && chunk.unpacked / 3 <= chunk.range.size() / 2);
}

Result<std::string> ScanChunk(const ChunkScan& scan, StreamCursor& in) {
  const std::optional<Codec> codec = CodecNamed(scan.chunk.codec);
  if (!codec) return BadArchiveError("it is compressed with {}, which feedfs cannot read", scan.chunk.codec);
  return ChunkScanner(scan, in, *codec).Run();
}

}  // namespace feedfs
