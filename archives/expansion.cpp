#include "archives/expansion.h"

#include <future>

#include "archives/expanded_tree.h"
#include "archives/find_archives.h"
#include "base/log.h"
#include "catalog/joined_parts.h"

namespace feedfs {
namespace {

constexpr Duration kProgressInterval = 100ms;
// Scans that have finished wait in memory for those before them.
constexpr size_t kMostAhead = 4 * Expander::kScansAtOnce;
constexpr uint64_t kMostWarnings = 10;

struct Work {
  ExpandedTree* tree;
  const Catalog* from;
  std::vector<ArchiveFile> files;  // Its parts, in their order.
  Expander::Archive archive;
  std::future<Result<Expander::Contents>> result;
};

// Adds the files that are no archives to `tree`, and the others to `work`.
Status Sort(const Expansion& expansion, bool merge, ExpandedTree& tree, std::deque<Work>& work) {
  const Catalog& catalog = expansion.catalog;
  const Entry& top = expansion.top;
  FEEDFS_ASSIGN(const std::string top_path, catalog.PathOf(top));
  const std::string inside = top.is_folder ? top_path + (top_path.empty() ? "" : "/")
                                           : top_path.substr(0, top_path.size() - top.name.size());
  FEEDFS_ASSIGN(const std::vector<FoundArchive> archives, FindArchives(catalog, top));
  std::set<EntryId> taken;
  const size_t first = work.size();
  std::vector<std::string_view> paths;
  for (const FoundArchive& found : archives) {
    const ArchiveFile& file = found.files.front();
    const bool alone =
        expansion.name.ends_with(fmt::format("/{}", file.entry.name)) && (!top.is_folder || top.files == 1);
    std::string name =
        alone ? expansion.name : fmt::format("{}/{}", expansion.name, file.path.substr(inside.size()));
    if (found.files.size() > 1) name += fmt::format(" to {}", found.files.back().entry.name);
    Expander::Archive& archive =
        work.emplace_back(Work{&tree,
                               &catalog,
                               found.files,
                               {.name = std::move(name),
                                .path = found.path.substr(inside.size()),
                                .source = expansion.origins.at(file.entry.origin).address,
                                .object = catalog.ObjectOf(file.entry, file.path),
                                .member = std::string(file.entry.member),
                                .find_points = [&catalog](uint64_t id) { return catalog.SeekPointsOf(id); }}})
            .archive;
    if (!alone) paths.emplace_back(archive.path);
    std::vector<ObjectRef> parts;
    for (ArchiveFile& part : work.back().files) {
      taken.insert(part.entry.id);
      if (part.entry.size > 0) parts.push_back(catalog.ObjectOf(part.entry, part.path));
      part.path.erase(0, inside.size());
    }
    if (parts.size() < 2) continue;
    const auto [joined, points] = StepThatJoins(parts);
    archive.member = Member{parts.front().size, {joined, Step::Slice(0, joined.size)}}.Encode();
    archive.find_points = [kept = points](uint64_t) { return kept; };
    FEEDFS_TRY(tree.AddSeekPoints(points));
  }
  Status status;
  FEEDFS_TRY(catalog.ForEachFile(top.id, top.end, [&](Entry file, std::string_view path) {
    if (file.key.empty()) file.key = path;
    status = tree.KeepAttachments(catalog, file);
    if (status.ok() && !taken.contains(file.id)) status = tree.Add(path.substr(inside.size()), file);
    return status.ok();
  }));
  FEEDFS_TRY(status);
  const std::vector<std::string> folders = FoldersFor(paths, merge, [&](std::string_view path) {
    return catalog.Resolve(inside + std::string(path)).status().code() != Code::kNotFound;
  });
  for (size_t i = 0; i < folders.size(); ++i) work[first + i].archive.folder = folders[i];
  return top.is_folder ? tree.KeepLeftOut(catalog, inside) : Status();
}

std::string DescribeUnseekable(const Expander::Tally& tally, std::string_view noun) {
  const bool one = tally.count == 1;
  return fmt::format("{}{} cannot be read from the middle, so {} unpacked into the cache ({})", tally.example,
                     one ? "" : " and " + FormatCount(tally.count - 1, noun), one ? "it is" : "they are",
                     FormatSize(tally.bytes));
}

void SayWhatCannotBeSought(const Expander::Contents& all, uint64_t capacity) {
  if (all.unseekable_members.count > 0)
    LogInfo(DescribeUnseekable(all.unseekable_members, "other large member"));
  if (all.unseekable_archives.count == 0) return;
  const std::string fact = DescribeUnseekable(all.unseekable_archives, "other archive");
  if (CacheFootprint(all.unseekable_archives.bytes, all.unseekable_archives.count) <= capacity)
    return LogInfo(fact);
  LogWarning(
      "{}, which holds only {}; reading out of order will be very slow, so raise --cache-size or "
      "repack as .tar, .tar.gz or .zip",
      fact, FormatSize(capacity));
}

Status ExpandAll(std::deque<Work>& work, uint64_t total, Expander& expander, ThreadPool& pool,
                 uint64_t capacity, const ExpansionOptions& options) {
  Expander::Contents summary;
  uint64_t warnings = 0;
  for (size_t next = 0, started = 0; next < work.size(); ++next) {
    for (; started < std::min(work.size(), next + kMostAhead); ++started) {
      const auto task = std::make_shared<std::packaged_task<Result<Expander::Contents>()>>(
          [&expander, &archive = work[started].archive] { return expander.Expand(archive); });
      work[started].result = task->get_future();
      pool.Submit([task] { (*task)(); });
    }
    Work& one = work[next];
    do {
      if (options.progress) options.progress(std::min(expander.done(), total), total);
    } while (one.result.wait_for(kProgressInterval) != std::future_status::ready);
    Result<Expander::Contents> expanded = one.result.get();
    if (!expanded.ok()) return one.from->WithRemedy(expanded.status());
    const Expander::Contents& contents = *expanded;
    for (ArchiveFile& file : one.files) {
      file.entry.key = file.key;
      if (contents.stays_a_file) FEEDFS_TRY(one.tree->Add(file.path, file.entry));
    }
    FEEDFS_TRY(one.tree->Add(one.files.front().entry, contents));
    for (const std::string& warning : contents.warnings) {
      if (++warnings <= kMostWarnings) LogWarning(warning);
    }
    summary.unseekable_archives.Add(contents.unseekable_archives);
    summary.unseekable_members.Add(contents.unseekable_members);
  }
  if (warnings > kMostWarnings)
    LogWarning(FormatCount(warnings - kMostWarnings, "more warning") + " about archives followed");
  SayWhatCannotBeSought(summary, capacity);
  return {};
}

}  // namespace

Status ExpandArchives(std::vector<Expansion>& expansions, Fetcher& fetcher, const ExpansionOptions& options) {
  MemberReader reader(fetcher);
  std::vector<std::unique_ptr<ExpandedTree>> trees;
  std::deque<Work> work;
  for (Expansion& expansion : expansions) {
    FEEDFS_ASSIGN(trees.emplace_back(),
                  ExpandedTree::Create(std::move(expansion.scratch), expansion.result, options.keep_junk));
    FEEDFS_TRY(Sort(expansion, options.archives.merge, *trees.back(), work));
  }
  uint64_t total = 0;
  for (const Work& one : work) {
    for (const ArchiveFile& file : one.files) total += file.entry.size;
  }
  Expander expander(fetcher, options.archives, total);
  ThreadPool pool("feedfs-scan", Expander::kScansAtOnce);
  Status status = ExpandAll(work, total, expander, pool, fetcher.cache().Usage().capacity, options);
  for (size_t i = 0; i < trees.size() && status.ok(); ++i)
    status = trees[i]->Finish(expansions[i].catalog, expansions[i].origins, reader);
  expander.Cancel();
  fetcher.Stop();
  return status;
}

}  // namespace feedfs
