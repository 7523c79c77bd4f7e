#include "archives/rows/row_indexer.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "archives/archive_format.h"
#include "archives/rows/parquet_pages.h"
#include "base/compression.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"

namespace feedfs {
namespace {

// It changes with the encoding of Cells, and with what a scan makes of a page.
constexpr uint64_t kCellFormat = 1;
constexpr uint64_t kLargestRecord = 16 * kGiB;
// Against the limit on unpacking.
constexpr uint64_t kCostOfSlot = 256;
// Chunks this near are read as one stream, with the small columns between them.
constexpr uint64_t kLongestGap = 256 * kKiB;

}  // namespace

std::optional<std::string_view> WithoutShardExtension(std::string_view path) {
  std::string_view bare = WithoutExtension(path);
  const std::string extension = ToLower(ExtensionOf(path));
  const bool is_arrow = extension == ".arrow" || extension == ".feather";
  // Beside a dataset, `datasets` keeps copies of its rows from map() and filter().
  const bool is_other = NameOf(path).starts_with("._") || (is_arrow && NameOf(path).starts_with("cache-"));
  if (is_other || !(is_arrow || extension == ".parquet" || extension == ".parq" || extension == ".pq"))
    return std::nullopt;
  return bare;
}

// The work on one shard, with its stored index.
class RowIndexer::Job : public ShardBytes {
 public:
  Job(RowIndexer& indexer, ShardIndex& index)
      : indexer_(indexer),
        fetcher_(indexer.fetcher_),
        index_(index),
        file_(indexer.index_directory_,
              {Encoder()
                   .String(index.source.store)
                   .String(index.object.key)
                   .String(index.member)
                   .String("rows")
                   .Take(),
               Encoder()
                   .String(WithoutCommit(index.object.version))
                   .Varint(index.object.size)
                   .Varint(Shard::kFormat)
                   .Varint(kCellFormat)
                   .Take(),
               index.source.name},
              indexer.cancelled_) {}
  Job(const Job&) = delete;
  ~Job() override {
    if (const Status stored = file_.failure(); !stored.ok() && !indexer_.has_warned_.exchange(true))
      LogWarning("rows will be scanned again, since their index cannot be stored: " + stored.message());
  }

  // Finds the object in which the shard's bytes lie as they are.
  Status Open() {
    const Member member = Member::Decode(index_.member)
                              .value_or(Member{index_.object.size, {Step::Slice(0, index_.object.size)}});
    Member way{member.object_size};
    object_ = index_.object;
    range_ = {0, member.steps.back().size};
    for (const Step& step : member.steps) {
      if (step.codec != Codec::kStored) {
        way.steps.push_back(step);
        object_ = Derive(object_, step, index_.find_points);
        continue;
      }
      FEEDFS_ASSIGN(const uint64_t data,
                    FormatOf(step).Locate(fetcher_, object_, step, Priority::kReadAhead));
      range_ = {data, data + step.size};
    }
    index_.way = way.Encode();
    return {};
  }

  Result<Shard> Describe(std::span<const std::string> bulky) {
    const Hash128 key = HashTo128(fmt::format("columns {}", fmt::join(bulky, ",")));
    for (const std::string& record : file_.Take(key)) {
      if (std::optional<Shard> shard = Shard::Decode(Decompress(record, kLargestRecord).value_or("")))
        return *std::move(shard);
    }
    FEEDFS_TRY(MayScan());
    Result<Shard> shard = indexer_.reader_.Describe(*this, range_.size(), bulky);
    cursor_.reset();
    if (shard.ok()) file_.Append(key, Compress(shard->Encode()));
    return shard;
  }

  // Says that all but `left` bytes of the shard have been dealt with.
  void Leave(uint64_t left) { Advance(Excess(Excess(range_.size(), left), reported_)); }

  void PlaceSlots() const {
    for (const Shard::Medium& medium : index_.shard.media) {
      Encoder cells;
      for (const Shard::Slot& slot : medium.slots) {
        const Step step = Step::Slice(range_.begin + slot.range.begin, slot.range.size());
        Cell cell = slot.has_bytes ? Cell::Of(slot.head, {&step, 1}) : Cell();
        cell.begins_row = slot.begins_row;
        cell.EncodeTo(cells);
      }
      index_.groups.front().cells.push_back(cells.Take());
    }
  }

  Status ScanGroups() {
    FEEDFS_ASSIGN(const std::vector<Piece> pieces, TakeStoredCells());
    if (!pieces.empty()) FEEDFS_TRY(MayScan());
    for (auto first = pieces.begin(), end = first; first != pieces.end(); first = end) {
      for (++end; end != pieces.end() && Adjoin(*(end - 1)->chunk, *end->chunk);) ++end;
      FEEDFS_TRY(ScanAdjoining({first, end}));
    }
    return {};
  }

  void Expect(ByteRange range) override {
    fetcher_.Prefetch(object_, InObject(range), {.priority = Priority::kReadAhead});
  }

  Result<std::string_view> Read(ByteRange range, bool goes_on) override {
    if (goes_on && !cursor_) StartStream({range.begin, range_.size()}, true);
    if (!goes_on || range.begin < stream_position()) {
      FEEDFS_TRY(ReadInto(read_, fetcher_, object_, InObject(range), {.priority = Priority::kReadAhead}));
      return std::string_view(read_);
    }
    Advance(Excess(range.end, reported_));
    FEEDFS_TRY(cursor_->Pass(range.begin - stream_position()));
    return cursor_->Take(range.size());
  }

 private:
  struct Piece {
    size_t group;
    size_t medium;
    const Shard::Chunk* chunk;
  };

  static Hash128 KeyOf(const Piece& piece) {
    return HashTo128(fmt::format("cells {} {}", piece.group, piece.medium));
  }
  static bool Adjoin(const Shard::Chunk& a, const Shard::Chunk& b) {
    return a.range.end <= b.range.begin && b.range.begin - a.range.end <= kLongestGap &&
           IsReadAsStored(a) == IsReadAsStored(b);
  }
  ByteRange InObject(ByteRange range) const { return {range_.begin + range.begin, range_.begin + range.end}; }
  uint64_t stream_position() const { return stream_begin_ + cursor_->consumed(); }
  bool Spend(uint64_t bytes) {
    return (spent_ += std::min(bytes, kUnknownSize / 4)) <= MostUnpacked(range_.size());
  }
  void Advance(uint64_t bytes) {
    reported_ += bytes;
    indexer_.done_ += bytes;
  }

  Status MayScan() const {
    if (indexer_.cancelled_) return Stopping();
    return fetcher_.config().offline ? NotFoundError("no index of it is stored; run once without --offline")
                                     : Status();
  }

  // A skip costs a round trip, and what is passed over is worth more if it can be kept.
  void StartStream(ByteRange range, bool keep) {
    stream_.emplace(
        fetcher_, indexer_.streams_, object_, InObject(range),
        ObjectStream::Options{.keep = keep, .shortest_skip = (indexer_.has_room_ ? 16 : 4) * kMiB});
    cursor_.emplace(*stream_);
    stream_begin_ = range.begin;
  }

  // Returns the chunks that are left to scan, in the file's order.
  Result<std::vector<Piece>> TakeStoredCells() {
    std::vector<Piece> pieces;
    for (size_t group = 0; group < index_.groups.size(); ++group) {
      for (const Shard::Chunk& chunk : index_.shard.groups[group].chunks) {
        const Piece piece{group, index_.groups[group].cells.size(), &chunk};
        const std::vector<std::string> stored = file_.Take(KeyOf(piece));
        index_.groups[group].cells.push_back(
            stored.empty() ? "" : Decompress(stored.back(), kLargestRecord).value_or(""));
        if (chunk.slots > kMostMembers || !Spend(kCostOfSlot * chunk.slots)) return UnpacksTooFar();
        const bool is_left =
            index_.groups[group].is_wanted && chunk.slots > 0 && index_.groups[group].cells.back().empty();
        is_left ? pieces.push_back(piece) : Advance(chunk.range.size());
      }
    }
    std::ranges::sort(pieces, {}, [](const Piece& piece) { return piece.chunk->range.begin; });
    return pieces;
  }

  Status ScanAdjoining(std::span<const Piece> pieces) {
    StartStream({pieces.front().chunk->range.begin, pieces.back().chunk->range.end},
                IsReadAsStored(*pieces.front().chunk));
    MemoryGate::Lease lease(fetcher_.decoder_memory(), 2 * DepthOf(object_) + 1);
    for (const Piece& piece : pieces) {
      const Shard::Medium& medium = index_.shard.media[piece.medium];
      FEEDFS_TRY(cursor_->Pass(Excess(piece.chunk->range.begin, stream_position())));
      const ChunkScan scan{medium,
                           *piece.chunk,
                           index_.groups[piece.group].rows,
                           range_.begin + piece.chunk->range.begin,
                           lease,
                           std::bind_front(&Job::Spend, this),
                           std::bind_front(&Job::Supply, this),
                           std::bind_front(&Job::Advance, this)};
      Result<std::string> cells = ScanChunk(scan, *cursor_);
      if (cells.status().code() == Code::kBadArchive)
        return cells.status().Wrap("", fmt::format(", in '{}' of row group {}", medium.name, piece.group));
      FEEDFS_ASSIGN(index_.groups[piece.group].cells[piece.medium], std::move(cells));
      file_.Append(KeyOf(piece), Compress(index_.groups[piece.group].cells[piece.medium]));
    }
    return {};
  }

  void Supply(std::span<const Step> steps, std::string_view bytes) {
    ObjectRef object = object_;
    for (const Step& step : steps) object = Unpacked(std::move(object), step, {});
    for (uint64_t at = 0; at < bytes.size(); at += kMaxExtentSize)
      fetcher_.Supply(object, at, bytes.substr(at, kMaxExtentSize));
  }

  RowIndexer& indexer_;
  Fetcher& fetcher_;
  ShardIndex& index_;
  IndexFile file_;
  ObjectRef object_;
  ByteRange range_;  // The shard's, in `object_`.
  std::optional<ObjectStream> stream_;
  std::optional<StreamCursor> cursor_;
  uint64_t stream_begin_ = 0;
  std::string read_;
  uint64_t spent_ = 0;
  uint64_t reported_ = 0;
};

RowIndexer::RowIndexer(Fetcher& fetcher, std::string index_directory, uint64_t total)
    : fetcher_(fetcher),
      index_directory_(std::move(index_directory)),
      has_room_(fetcher.cache().Room() > total) {}

Status RowIndexer::Describe(ShardIndex& index, const std::function<bool(std::string_view)>& wants) {
  Job job(*this, index);
  FEEDFS_TRY(job.Open());
  FEEDFS_ASSIGN(index.shard, job.Describe({}));
  std::vector<std::string> wanted;
  std::ranges::copy_if(index.shard.bulky, std::back_inserter(wanted), wants);
  if (!wanted.empty()) {
    FEEDFS_ASSIGN(index.shard, job.Describe(wanted));
  }
  uint64_t left = 0;
  for (const Shard::Group& group : index.shard.groups) {
    index.groups.push_back({group.rows});
    for (const Shard::Chunk& chunk : group.chunks) left += chunk.range.size();
  }
  job.Leave(left);
  if (index.groups.empty()) {
    index.groups.push_back({index.shard.rows});
    job.PlaceSlots();
  }
  return {};
}

Status RowIndexer::Locate(ShardIndex& index) {
  if (index.shard.groups.empty()) return {};
  Job job(*this, index);
  FEEDFS_TRY(job.Open());
  return job.ScanGroups();
}

}  // namespace feedfs
