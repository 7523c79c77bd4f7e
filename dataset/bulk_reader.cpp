#include "dataset/bulk_reader.h"

#include <future>

#include "base/cores.h"
#include "base/progress.h"
#include "catalog/inline_file.h"
#include "prefetch/fill/nearby_ranges.h"

namespace feedfs {
namespace {

constexpr uint64_t kPieceOfFile = 4 * kMiB;
// What a file that is fetched ahead counts for at least, which bounds their number.
constexpr uint64_t kLeastCost = 16 * kKiB;

const FetchOptions& HowToFetchAhead() {
  static const FetchOptions how{Priority::kReadAhead, kPieceOfFile};
  return how;
}

size_t CountWorkers() { return UsableCores() + 2; }

// Keeps the first pieces of the coming files on their way, up to a budget.
class Lead {
 public:
  Lead(const Catalog& catalog, Fetcher& fetcher, std::span<const EntryId> files, uint64_t most)
      : catalog_(catalog), fetcher_(fetcher), files_(files), most_(std::min(most, kPieceOfFile)) {}

  // Before the file `index` is read. The budget is topped up a quarter at a time, so that neighbours in an
  // archive share requests. A file that cannot be located fails when it is read.
  void Reach(size_t index) {
    const Lock lock(mutex_);
    for (; !costs_.empty() && next_ - costs_.size() < index; costs_.pop_front()) ahead_ -= costs_.front();
    const uint64_t budget = fetcher_.read_ahead_budget() / 2;
    if (4 * ahead_ > 3 * budget) return;
    Fetcher::Batch batch(fetcher_);
    NearbyRanges members;
    for (next_ = std::max(next_, index); next_ < files_.size() && ahead_ < budget; ++next_) {
      const Result<Entry> file = catalog_.Get(files_[next_]);
      const Result<Location> at = file.ok() ? catalog_.Locate(*file) : file.status();
      const ByteRange range = at.ok() ? at->Holding({0, std::min(file->size, most_)}) : ByteRange();
      ahead_ += costs_.emplace_back(std::max(range.size(), kLeastCost));
      if (range.empty()) continue;
      file->member.empty() ? batch.Add(at->object, range, HowToFetchAhead())
                           : members.Add(at->object, at->object.Widen(range));
    }
    for (const auto& [object, ranges] : members.Take()) {
      for (const ByteRange range : ranges) batch.Add(object, range, HowToFetchAhead());
    }
  }

 private:
  const Catalog& catalog_;
  Fetcher& fetcher_;
  const std::span<const EntryId> files_;
  const uint64_t most_;
  Mutex mutex_;
  size_t next_ GUARDED_BY(mutex_) = 0;
  std::deque<uint64_t> costs_ GUARDED_BY(mutex_);  // Of the files before that.
  uint64_t ahead_ GUARDED_BY(mutex_) = 0;
};

}  // namespace

Result<std::unique_ptr<BulkReader>> BulkReader::Start(LoadedTree tree, const DatasetConfig& config) {
  std::unique_ptr<BulkReader> reader(new BulkReader(std::move(tree)));
  FEEDFS_ASSIGN(const std::vector<uint32_t> numbers,
                OpenOrigins(reader->tree_.origins, config.source_options, reader->sources_));
  reader->catalog()->NumberSources(numbers);
  FEEDFS_ASSIGN(reader->data_path_, DataPath::Start(config, reader->sources_, numbers,
                                                    reader->catalog()->info().cached_size != 0));
  reader->members_.emplace(*reader->data_path_->fetcher);
  return reader;
}

BulkReader::~BulkReader() {
  if (data_path_) data_path_->fetcher->Stop();
}

Status BulkReader::ForEach(std::span<const EntryId> files, uint64_t most, const char* label,
                           const Work& work) {
  uint64_t total = 0;
  for (const EntryId id : files) {
    FEEDFS_ASSIGN(const Entry file, catalog()->Get(id));
    total += std::min(file.size, most);
  }
  bytes_read_ = 0;
  Lead lead(*catalog(), *data_path_->fetcher, files, most);
  std::atomic<size_t> next = 0;
  const auto run = [&] {
    Status status;
    for (size_t index = 0; status.ok() && (index = next++) < files.size();) {
      lead.Reach(index);
      const Result<Entry> file = catalog()->Get(files[index]);
      status = file.ok() ? work(index, *file) : file.status();
    }
    next = files.size();
    return status;
  };
  std::vector<std::future<Status>> workers;
  while (workers.size() < std::min(files.size(), CountWorkers()))
    workers.push_back(std::async(std::launch::async, run));
  Progress progress(label);
  Status first;
  for (std::future<Status>& worker : workers) {
    while (worker.wait_for(100ms) != std::future_status::ready) progress.Bytes(bytes_read_, total);
    if (const Status status = worker.get(); first.ok()) first = status;
  }
  return first;
}

Status BulkReader::ForEachPiece(const Entry& file, uint64_t size,
                                const std::function<void(std::string piece)>& visit) {
  FEEDFS_ASSIGN(const Location at, catalog()->Locate(file));
  Fetcher& fetcher = *data_path_->fetcher;
  const uint64_t lead =
      std::max(kPieceOfFile, RoundDown(fetcher.read_ahead_budget() / CountWorkers(), kPieceOfFile));
  for (uint64_t offset = 0, asked = kPieceOfFile; offset < size; offset += kPieceOfFile) {
    const ByteRange piece{offset, std::min(size, offset + kPieceOfFile)};
    const ByteRange ahead = at.Holding({asked, std::min(size, piece.end + lead)});
    if (!ahead.empty()) fetcher.Prefetch(at.object, ahead, HowToFetchAhead());
    asked = piece.end + lead;
    Result<std::string> bytes =
        file.is_inline ? inline_file::Read(*catalog(), file, piece) : members_->Read(at, piece);
    FEEDFS_TRY(catalog()->WithRemedy(bytes.status()));
    bytes_read_ += piece.size();
    visit(*std::move(bytes));
  }
  return {};
}

Result<std::string> BulkReader::Read(const Entry& file, uint64_t most) {
  std::string bytes;
  bytes.reserve(std::min(file.size, most));
  FEEDFS_TRY(
      ForEachPiece(file, std::min(file.size, most), [&](const std::string& piece) { bytes += piece; }));
  return bytes;
}

Result<Hash128> BulkReader::Hash(const Entry& file, std::string* bytes) {
  Hash128 hash;
  FEEDFS_TRY(ForEachPiece(file, file.size, [&](std::string piece) {
    hash = HashTo128(piece, hash.high ^ hash.low);
    if (bytes != nullptr) bytes->empty() ? * bytes = std::move(piece) : * bytes += piece;
  }));
  return hash;
}

}  // namespace feedfs
