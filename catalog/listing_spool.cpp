#include "catalog/listing_spool.h"

#include <algorithm>

#include "base/units.h"

namespace feedfs {
namespace {

constexpr size_t kFlushSize = kMiB;

std::string_view PathAt(std::string_view records, uint64_t offset) {
  return Decoder(records.substr(offset)).String();
}

// Also fills in what judging `object` takes, in place, which spares its path from being allocated again.
Entry ReadRecord(std::string_view records, uint64_t offset, ListedObject& object) {
  Decoder fields(records.substr(offset));
  object.path = fields.String();
  object.readable = fields.Varint() != 0;
  object.size = fields.Varint();
  Entry file{.size = object.size,
             .mtime_ns = static_cast<int64_t>(fields.Fixed64()),
             .version = fields.String(),
             .origin = static_cast<uint32_t>(fields.Varint()),
             .key = fields.String(),
             .member = fields.String(),
             .content = fields.Varint()};
  file.SetMarks(fields.Varint());
  return file;
}

// Whether any of the sorted records `later` puts a folder named `path` into the tree.
bool HasFolder(std::string_view records, std::span<const uint64_t> later, const std::string& path,
               bool keep_junk) {
  if (later.empty() || !PathAt(records, later.front()).starts_with(path)) return false;
  const std::string folder = path + "/";
  const auto path_at = [&](uint64_t offset) { return PathAt(records, offset); };
  ListedObject object;
  for (auto it = std::ranges::lower_bound(later, folder, {}, path_at); it != later.end(); ++it) {
    ReadRecord(records, *it, object);
    if (!object.path.starts_with(folder)) break;
    if (!ReasonToLeaveOut(object, keep_junk)) return true;
  }
  return false;
}

}  // namespace

ListingSpool::ListingSpool(Fd scratch, bool keep_junk, std::function<void(uint64_t)> progress)
    : scratch_(std::move(scratch)), keep_junk_(keep_junk), progress_(std::move(progress)) {}

Status ListingSpool::Add(std::span<const ListedObject> objects) {
  if (objects.empty()) return {};
  runs_.emplace_back(offsets_.size(), offsets_.size() + objects.size());
  for (const ListedObject& object : objects) {
    Append(object.path,
           {.size = object.size,
            .mtime_ns = object.mtime_ns,
            .version = object.version,
            .content = object.content},
           object.readable);
    if (!object.download_name.empty()) download_names_.String(object.path).String(object.download_name);
  }
  if (progress_) progress_(offsets_.size());
  return buffer_.bytes().size() >= kFlushSize ? Flush() : Status();
}

Status ListingSpool::AddFile(std::string_view path, const Entry& file) {
  if (runs_.empty()) runs_.emplace_back();
  Append(path, file, true);
  runs_.back().second = offsets_.size();
  return buffer_.bytes().size() >= kFlushSize ? Flush() : Status();
}

void ListingSpool::Append(std::string_view path, const Entry& file, bool readable) {
  offsets_.push_back(flushed_ + buffer_.bytes().size());
  buffer_.String(path).Varint(readable ? 1 : 0).Varint(file.size).Fixed64(file.mtime_ns).String(file.version);
  buffer_.Varint(file.origin).String(file.key).String(file.member).Varint(file.content).Varint(file.marks());
}

void ListingSpool::Restart() {
  download_names_.Clear();
  buffer_.Clear();
  flushed_ = 0;
  offsets_.clear();
  runs_.clear();
}

Status ListingSpool::Flush() {
  Status status = WriteAt(scratch_, flushed_, buffer_.bytes());
  failed_ = failed_ || !status.ok();
  flushed_ += buffer_.bytes().size();
  buffer_.Clear();
  return status;
}

void ListingSpool::Sort(std::string_view records) {
  const auto path_at = [&](uint64_t offset) { return PathAt(records, offset); };
  // Pages of an object store are sorted and do not overlap, so putting them in order is usually all it takes.
  std::ranges::sort(runs_, {}, [&](const auto& run) { return path_at(offsets_[run.first]); });
  std::vector<uint64_t> sorted;
  sorted.reserve(offsets_.size());
  for (const auto& [begin, end] : runs_)
    std::ranges::copy(std::span(offsets_).subspan(begin, end - begin), std::back_inserter(sorted));
  if (!std::ranges::is_sorted(sorted, {}, path_at)) std::ranges::stable_sort(sorted, {}, path_at);
  offsets_ = std::move(sorted);
  runs_.clear();
}

Status ListingSpool::WriteTo(CatalogWriter& writer, const SettleClash& settle) {
  FEEDFS_TRY(Flush());
  FEEDFS_ASSIGN(const Mapping mapping, Mapping::Of(scratch_));
  const std::string_view records = mapping.bytes();
  Sort(records);
  ListedObject object;
  for (size_t i = 0; i < offsets_.size(); ++i) {
    const std::span<const uint64_t> later = std::span(offsets_).subspan(i + 1);
    const Entry file = ReadRecord(records, offsets_[i], object);
    const bool is_folder = object.path.empty() || object.path.ends_with('/');
    std::optional<LeftOut> reason = ReasonToLeaveOut(object, keep_junk_);
    if (!later.empty() && PathAt(records, later.front()) == object.path) {
      if (settle && !is_folder && !reason) {
        const Entry twin = ReadRecord(records, later.front(), object);
        FEEDFS_TRY(settle(object.path, file, twin));
      }
      // A store may list an object twice, but each member counts.
      if (!settle || is_folder || !reason) continue;
    }
    if (!reason && !is_folder && HasFolder(records, later, object.path, keep_junk_))
      reason = LeftOut::kShadowed;
    if (is_folder && reason == LeftOut::kJunk) continue;  // What is in it is counted instead.
    FEEDFS_TRY(reason ? writer.AddLeftOut(*reason, object.path) : writer.AddFile(object.path, file));
  }
  return download_names_.bytes().empty() ? Status() : writer.Attach(kDownloadNames, download_names_.bytes());
}

}  // namespace feedfs
