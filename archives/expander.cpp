#include "archives/expander.h"

#include <algorithm>
#include <future>

#include "archives/archive_format.h"
#include "archives/archive_names.h"
#include "archives/zip/zip_names.h"

namespace feedfs {
namespace {

// What a nested archive counts for against the limit on unpacking, besides its size.
constexpr uint64_t kCostOfNesting = 64 * kKiB;
// What a member counts for against that limit, besides its path.
constexpr uint64_t kCostOfMember = 256;

bool CanBeSought(const Step& step, const SeekPoints& points) {
  if (step.codec == Codec::kGzip || step.codec == Codec::kDeflate) return true;
  if (points.id() == 0) return false;
  for (uint64_t at = 0; at < step.size; at = points.SpanAt(at, step.size).end) {
    if (points.SpanAt(at, step.size).size() > kLongestSpan) return false;
  }
  return true;
}

}  // namespace

std::vector<std::string> FoldersFor(std::span<const std::string_view> archives, bool merge,
                                    const std::function<bool(std::string_view path)>& is_taken) {
  std::map<std::string_view, int> uses;
  for (const std::string_view path : archives) ++uses[WithoutArchiveExtension(path).value()];
  std::vector<std::string> folders;
  for (const std::string_view path : archives) {
    const std::string_view bare = WithoutArchiveExtension(path).value();
    const size_t name_at = path.rfind('/') + 1;
    const bool clear = !merge && uses[bare] == 1 &&
                       bare.find_first_not_of('.', name_at) != std::string_view::npos && !is_taken(bare);
    folders.push_back(merge ? std::string(path.substr(0, name_at)) : std::string(clear ? bare : path) + "/");
  }
  return folders;
}

// The expansion of one object.
struct Expander::Job {
  // Returns false if that is too much.
  bool Spend(uint64_t bytes) { return (unpacked += std::min(bytes, most_unpacked + 1)) <= most_unpacked; }

  IndexFile file;
  const uint64_t object_size;
  const uint64_t most_unpacked;
  std::atomic<uint64_t> unpacked = 0;
  std::atomic<uint64_t> done = 0;
  const uint64_t size;
};

// An object, or what some steps unpack from it.
struct Expander::Stream {
  Stream Then(Step step, const SeekPoints& points) const {
    step.points = points.id();
    Stream next{Unpacked(object, step, points), steps};
    next.steps.push_back(step);
    return next;
  }

  ObjectRef object;
  std::vector<Step> steps;
};

// One archive: `step` of `stream`.
struct Expander::Task {
  Stream stream;
  Step step;
  std::string name;
  std::string path;
  std::string folder;
  size_t depth = 0;
  std::string lineage;  // Its name in each archive around it.
  int64_t mtime_ns = 0;
};

void Expander::Contents::Append(Contents other) {
  std::ranges::move(other.files, std::back_inserter(files));
  std::ranges::move(other.omitted, std::back_inserter(omitted));
  std::ranges::move(other.points, std::back_inserter(points));
  std::ranges::move(other.warnings, std::back_inserter(warnings));
  unseekable_archives.Add(other.unseekable_archives);
  unseekable_members.Add(other.unseekable_members);
}

void Expander::Tally::Add(const Tally& other) {
  if (count == 0) example = other.example;
  count += other.count;
  bytes += other.bytes;
}

Expander::Expander(Fetcher& fetcher, ExpandOptions options, uint64_t total)
    : fetcher_(fetcher), options_(std::move(options)), room_(fetcher.cache().Room() / (total + 1)) {
  for (size_t depth = 0; depth < kDeepestNesting; ++depth) pools_.emplace_back("feedfs-scan", kScansAtOnce);
}

Result<Expander::Contents> Expander::Expand(const Archive& archive) {
  const ObjectRef& object = archive.object;
  Task task{{object}, Step::Slice(0, object.size), archive.name, archive.path, archive.folder};
  if (const std::optional<Member> member = Member::Decode(archive.member)) {
    task.step = member->steps.back();
    for (const Step& step : std::span(member->steps).first(member->steps.size() - 1))
      task.stream =
          task.stream.Then(step, step.points == 0 ? SeekPoints() : archive.find_points(step.points));
  }
  const IndexFile::Subject subject{
      Encoder().String(archive.source.store).String(object.key).String(archive.member).Take(),
      Encoder()
          .String(WithoutCommit(object.version))
          .Varint(object.size)
          .Varint(ArchiveIndex::kFormat)
          .Take(),
      archive.source.name};
  Job job{.file = {options_.index_directory, subject, cancelled_},
          .object_size = object.size,
          .most_unpacked = MostUnpacked(task.stream.object.joining ? task.stream.object.size : object.size),
          .size = task.step.size};
  FEEDFS_ASSIGN(Contents contents, ExpandOrSkip(job, task));
  done_ += Excess(job.size, job.done);
  if (const Status stored = job.file.failure(); !stored.ok())
    contents.warnings.push_back("an archive will be scanned again, since its index cannot be stored: " +
                                stored.message());
  return contents;
}

Result<Expander::Contents> Expander::ExpandOrSkip(Job& job, const Task& task) {
  Contents contents;
  std::vector<Task> nested;
  Status status;
  try {
    status = ExpandInto(job, task, contents, nested);
    if (status.ok()) {
      status = ExpandNested(job, nested, contents);
      // An archive inside has put its own failure into words.
      if (!status.ok() && (status.code() != Code::kTooLarge || !options_.skip_damaged)) return status;
    }
  } catch (const std::exception& error) {
    status = IoError(error.what());
  }
  if (status.ok()) return contents;
  // Which of the archives in an object meets that limit is chance, so the whole object is left out.
  if (options_.skip_damaged && task.depth > 0 && status.code() == Code::kTooLarge) return status;
  if (options_.skip_damaged && IsDamage(status)) {
    return Contents{.omitted = {{Omission::kDamaged, task.path}},
                    .warnings = {fmt::format("skipping {}: {}", task.name, status.message())}};
  }
  const std::string remedy =
      std::string(task.stream.object.joining ? "; add any part that is missing, or" : "; replace it, or") +
      " give --skip-damaged to " + (contents.is_cut_short ? "keep those" : "leave it out");
  return status.Wrap("cannot expand " + task.name + ": ", IsDamage(status) ? remedy : "");
}

// Of the archive that the slice `step` is, or else of opening the member of a zip that it is.
Result<ArchiveIndex> Expander::IndexOf(Job& job, const Task& task, const Stream& stream, const Step& step,
                                       std::optional<uint32_t> crc) {
  const Hash128 key = HashTo128(task.lineage, step.in_zip ? 1 : 0);
  ArchiveIndex index = ArchiveIndex::Decode(job.file.Take(key));
  // A saved index is charged what its scan cost, so that every mount meets the limit alike.
  if (index.complete && !step.in_zip && index.codec != Codec::kStored && !job.Spend(index.position))
    return UnpacksTooFar();
  if (index.complete) return index;
  // Unless it is to be skipped, it gets another chance.
  if (!index.damage.ok() && (options_.skip_damaged || fetcher_.config().offline)) return index.damage;
  if (cancelled_) return Stopping();
  if (fetcher_.config().offline) return NotFoundError("no index of it is stored; run once without --offline");
  const auto progress = [&](uint64_t bytes) {
    if (!stream.object.derivation) done_ += std::min(bytes, Excess(job.size, job.done.fetch_add(bytes)));
  };
  const Scan scan{.fetcher = fetcher_,
                  .streams = streams_,
                  .room = room_,
                  .object = stream.object,
                  .range = step.stored(),
                  .crc = crc,
                  .most_unpacked = Excess(job.most_unpacked, job.unpacked),
                  .spend = [&](uint64_t bytes) { return job.Spend(bytes); },
                  .save = [&](const ArchiveIndex& more) { job.file.Append(key, more.Encode()); },
                  .progress = progress};
  const Status status = step.in_zip ? OpenMember(scan, step, index) : ScanArchive(scan, task.path, index);
  if (IsDamage(status) && index.damage.message() != status.message())
    scan.save({.codec = index.codec, .position = index.position, .damage = status});
  FEEDFS_TRY(status);
  return index;
}

Status Expander::ExpandInto(Job& job, const Task& task, Contents& contents, std::vector<Task>& nested) {
  if (task.depth >= kDeepestNesting || task.stream.steps.size() + 3 > Member::kMostSteps)
    return BadArchiveError("it is nested deeper than the limit of {} archives", kDeepestNesting);
  Stream stream = task.stream;
  Step archive = task.step;
  std::optional<uint32_t> crc;
  const auto unpack = [&](const Step& step, const ArchiveIndex& index) {
    stream = stream.Then(step, contents.points.emplace_back(SeekPoints::Of(index.points)));
    archive = Step::Slice(0, step.size);
    if (!CanBeSought(step, contents.points.back()))
      contents.unseekable_archives.Add({1, step.size, task.name});
  };
  if (task.step.codec == Codec::kSparse) {
    unpack(task.step, {});
  } else if (task.step.in_zip) {
    FEEDFS_ASSIGN(const ArchiveIndex opened, IndexOf(job, task, stream, task.step, {}));
    if (task.step.codec == Codec::kStored) {
      archive = Step::Slice(task.step.offset + opened.position, task.step.size);
      crc = task.step.crc;
    } else {
      unpack(task.step, opened);
    }
  }
  FEEDFS_ASSIGN(ArchiveIndex index, IndexOf(job, task, stream, archive, crc));
  if (index.is_checkpoint) {
    contents = {.stays_a_file = true};
    return {};
  }
  if (index.codec != Codec::kStored)
    unpack({index.codec, false, archive.offset, archive.length, index.position}, index);
  if (index.unterminated) {
    const std::string cause = fmt::format("it is cut short after {}, with no end mark",
                                          FormatCount(index.members.size(), "whole member"));
    contents.is_cut_short = true;
    if (!options_.skip_damaged) return BadArchiveError(cause);
    contents.omitted.emplace_back(Omission::kDamaged, task.path);
    contents.warnings.push_back(fmt::format("skipping the rest of {}: {}", task.name, cause));
  }
  FEEDFS_ASSIGN(const std::string garbled, DecodeZipNames(index.members, options_.encoding));
  if (!garbled.empty()) {
    contents.warnings.push_back(fmt::format(
        "{} has names that are not Unicode; if '{}' is garbled, give their --encoding, such as cp932 or gbk",
        task.name, garbled));
  }
  FEEDFS_ASSIGN(const MemberTree tree, MemberTree::Of(index.members));
  return PlaceMembers(job, task, stream, archive.offset, tree, contents, nested);
}

Status Expander::PlaceMembers(Job& job, const Task& task, const Stream& stream, uint64_t offset,
                              const MemberTree& tree, Contents& contents, std::vector<Task>& nested) {
  if (!task.folder.empty()) contents.files.push_back({task.folder});
  for (const auto& [why, path] : tree.omitted) contents.omitted.emplace_back(why, task.folder + path);
  std::vector<std::string_view> archives;
  Member member{job.object_size, stream.steps};
  Step& step = member.steps.emplace_back();
  std::string_view previous;
  for (const auto& [path, raw] : tree.placed) {
    step = raw->step;
    step.offset += offset;
    // The folders that it is the first to lie in count as members too.
    const auto names =
        1 + std::count(std::ranges::mismatch(path, std::exchange(previous, path)).in1, path.end(), '/');
    const uint64_t cost = names * (kCostOfMember + task.folder.size() + path.size()) +
                          (step.codec == Codec::kStored ? 0 : step.size);
    if (!job.Spend(cost + (WithoutArchiveExtension(path) ? kCostOfNesting : 0))) return UnpacksTooFar();
    if (raw->kind == RawMember::Kind::kFolder) {
      contents.files.push_back({task.folder + path + "/", 0, raw->mtime_ns});
    } else if (raw->kind == RawMember::Kind::kUnsupported) {
      if (!options_.skip_damaged)
        return BadArchiveError("its member '{}' {}, which feedfs cannot read", path, raw->detail);
      contents.omitted.emplace_back(Omission::kDamaged, task.folder + path);
    } else if (WithoutArchiveExtension(path)) {
      archives.emplace_back(path);
      nested.push_back({stream, step, fmt::format("'{}' in {}", path, task.name), task.folder + path, "",
                        task.depth + 1, Encoder().Raw(task.lineage).String(path).Take(), raw->mtime_ns});
    } else {
      contents.files.push_back({task.folder + path, step.size, raw->mtime_ns, member.Encode()});
      if (step.codec != Codec::kStored && step.size > kLongestSpan)
        contents.unseekable_members.Add({1, step.size, fmt::format("'{}' in {}", path, task.name)});
    }
  }

  const std::vector<std::string> folders = FoldersFor(archives, options_.merge, [&](std::string_view path) {
    const std::string below = std::string(path) + "/";
    const auto next = std::ranges::lower_bound(tree.placed, below, {}, &MemberTree::Placed::path);
    return std::ranges::binary_search(tree.placed, path, {}, &MemberTree::Placed::path) ||
           (next != tree.placed.end() && next->path.starts_with(below));
  });
  for (size_t i = 0; i < nested.size(); ++i) nested[i].folder = task.folder + folders[i];
  return {};
}

Status Expander::ExpandNested(Job& job, const std::vector<Task>& tasks, Contents& contents) {
  std::atomic<bool> failed = false;
  std::vector<std::future<Result<Contents>>> results;
  results.reserve(tasks.size());
  for (const Task& task : tasks) {
    const auto work = std::make_shared<std::packaged_task<Result<Contents>()>>([&]() -> Result<Contents> {
      if (failed) return Contents();
      Result<Contents> result = ExpandOrSkip(job, task);
      if (!result.ok()) failed = true;
      return result;
    });
    results.push_back(work->get_future());
    pools_[task.depth - 1].Submit([work] { (*work)(); });
  }
  for (const auto& result : results) result.wait();
  for (size_t i = 0; i < tasks.size(); ++i) {
    FEEDFS_ASSIGN(Contents more, results[i].get());
    if (const Task& task = tasks[i]; more.stays_a_file) {
      Member member{job.object_size, task.stream.steps};
      member.steps.push_back(task.step);
      more.files.push_back({task.path, task.step.size, task.mtime_ns, member.Encode()});
    }
    contents.Append(std::move(more));
  }
  return {};
}

}  // namespace feedfs
