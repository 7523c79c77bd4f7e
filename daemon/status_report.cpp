#include "daemon/status_report.h"

#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "daemon/job_advice.h"

namespace feedfs {
namespace {

constexpr size_t kExamplesOfLeftOut = 20;

double UnixTime(WallTime time) { return static_cast<double>(time) / 1000; }

std::vector<std::shared_ptr<Tree>> TreesOf(const Daemon& daemon) {
  std::vector<std::shared_ptr<Tree>> trees = daemon.dataset().views().Opened();
  trees.insert(trees.begin(), daemon.dataset().root());
  return trees;
}

double HitRate(uint64_t waits, uint64_t all) {
  return all == 0 ? 1 : static_cast<double>(Excess(all, waits)) / static_cast<double>(all);
}

Json OrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json DescribeJobs(const Daemon& daemon, const SchedulerStats& downloads) {
  constexpr std::array kStates = {"watching", "searching", "recognised", "announced", "unknown"};
  Json jobs = Json::array();
  for (const auto& tree : TreesOf(daemon)) {
    for (const JobReport& job : tree->prefetcher.predictor().Report()) {
      const Result<Entry> scope = tree->catalog.Get(job.scope);
      jobs.push_back({{"pid", job.process},
                      {"readers", job.readers},
                      {"state", kStates.at(static_cast<size_t>(job.state))},
                      {"path", tree->PathInMount(scope.ok() ? *scope : tree->catalog.root())},
                      {"order", OrNull(job.order)},
                      {"files", job.files},
                      {"predicted", job.predicted},
                      {"waited", job.waits},
                      {"wait_seconds", Seconds(job.waited)},
                      {"hit_rate", HitRate(job.waits, job.files)},
                      {"recent_hit_rate", 1 - job.recent_waits},
                      {"idle_seconds", Seconds(Clock::now() - job.last_read)},
                      {"advice", OrNull(Advise(job, *tree, downloads))}});
    }
  }
  return jobs;
}

Json DescribeLookaheads(const Daemon& daemon) {
  constexpr std::array kStates = {"running", "idle", "ended"};
  Json lookaheads = Json::array();
  for (const auto& tree : TreesOf(daemon)) {
    for (const LookaheadSummary& each : tree->prefetcher.lookaheads().Summaries()) {
      lookaheads.push_back({{"pid", each.process},
                            {"state", kStates.at(static_cast<size_t>(each.state))},
                            {"files", each.files},
                            {"ranges", each.ranges},
                            {"unread", each.unread},
                            {"problem", OrNull(each.problem)},
                            {"idle_seconds", Seconds(Clock::now() - each.last_heard)}});
    }
  }
  return lookaheads;
}

Json DescribeFills(const Daemon& daemon) {
  Json fills = Json::array();
  for (const auto& tree : TreesOf(daemon)) {
    for (const auto& fill : tree->prefetcher.auto_filler().Fills()) {
      Json item = {{"path", tree->PathInMount(fill->request().scope.top)}};
      item.update(DescribeFill(fill->progress()));
      fills.push_back(std::move(item));
    }
  }
  return fills;
}

Json DescribeLeftOut(const Catalog& catalog) {
  Json reasons = Json::object();
  for (size_t reason = 0; reason < kLeftOutTexts.size(); ++reason) {
    Json examples = Json::array();
    (void)catalog.ForEachLeftOut(static_cast<LeftOut>(reason), [&](std::string_view path) {
      examples.push_back(path);
      return examples.size() < kExamplesOfLeftOut;
    });
    reasons[std::string(kLeftOutTexts[reason].key)] = {{"count", catalog.info().left_out[reason]},
                                                       {"examples", examples}};
  }
  return reasons;
}

Json Describe(const StallReport& stalls) {
  constexpr std::array kVerdicts = {"idle", "keeping_up", "borderline", "holding_up"};
  return {{"verdict", kVerdicts.at(static_cast<size_t>(stalls.verdict))},
          {"readers", stalls.readers},
          {"waiting_share", stalls.waiting_share},
          {"longest_wait_seconds", Seconds(stalls.longest_wait)}};
}

// Mapped files are left out, since the kernel takes their pages back when it needs them.
uint64_t MemoryInUse() {
  const std::string status = ReadProcessStatus(getpid());
  return kKiB * ParseUnsigned(SplitAt(StatusField(status, "RssAnon"), ' ').first).value_or(0);
}

Json DigestOf(const Tree& tree, TimePoint deadline) {
  const Result<std::string> digest = tree.catalog.Digest(deadline);
  return OrNull(digest.ok() ? *digest : "");
}

Json DescribeViews(const Daemon& daemon, TimePoint deadline) {
  Json views = Json::array();
  for (const auto& tree : daemon.dataset().views().Opened()) {
    if (!tree->view_name.empty())
      views.push_back({{"name", tree->view_name}, {"digest", DigestOf(*tree, deadline)}});
  }
  return views;
}

Json Describe(const SharedCache* cache) {
  if (cache == nullptr) return {};
  const SharedCacheStats stats = cache->stats();
  return {{"url", cache->name()},
          {"hits", stats.hits},
          {"hit_bytes", stats.hit_bytes},
          {"misses", stats.misses},
          {"origin_bytes", stats.origin_bytes},
          {"waits", stats.waits},
          {"written", stats.written},
          {"written_bytes", stats.written_bytes},
          {"pending_writes", stats.pending_writes},
          {"damaged", stats.damaged},
          {"failures", stats.failures},
          {"problem", OrNull(stats.problem)}};
}

}  // namespace

Json DescribeFill(const FillProgress& progress) {
  constexpr std::array kStates = {"measuring", "running", "paused", "done", "too_large", "failed"};
  return {{"state", kStates.at(static_cast<size_t>(progress.state))},
          {"files", progress.files},
          {"bytes", progress.bytes},
          {"cached_bytes", progress.cached_bytes},
          {"problem", progress.problem}};
}

Json StatusReport(const Daemon& daemon, Duration for_digests) {
  const TimePoint deadline = Clock::now() + for_digests;
  const Catalog& catalog = daemon.dataset().catalog();
  const Fetcher& fetcher = *daemon.dataset().data_path().fetcher;
  const FetcherStats stats = fetcher.stats();
  const ErrorLog::Summary errors = daemon.session().errors();
  const CacheDisks& cache = fetcher.cache();
  const CacheUsage usage = cache.Usage();
  std::vector<std::string> directories;
  for (const CacheDirectory& each : daemon.cache_directories()) directories.push_back(each.root);
  return {
      {"mount_point", daemon.options().point},
      {"source", catalog.info().source},
      {"state", "serving"},
      {"pid", getpid()},
      {"supervisor_pid", daemon.supervisor() != 0 ? Json(daemon.supervisor()) : Json()},
      {"restarts", daemon.restarts()},
      {"version", FEEDFS_VERSION},
      {"offline", fetcher.config().offline},
      {"mounted_at", UnixTime(daemon.mounted_at())},
      {"listed_at", UnixTime(catalog.info().listed_at)},
      {"files", catalog.root().files},
      {"bytes", catalog.root().size},
      {"digest", DigestOf(*daemon.dataset().root(), deadline)},
      {"views", DescribeViews(daemon, deadline)},
      {"earlier_snapshots", std::ranges::count(daemon.dataset().views().Opened(), "", &Tree::view_name)},
      {"node", {{"index", daemon.options().node.index}, {"count", daemon.options().node.count}}},
      {"left_out", DescribeLeftOut(catalog)},
      {"reads",
       {{"count", stats.reads},
        {"bytes", stats.read_bytes},
        {"waited", stats.waits},
        {"wait_seconds", Seconds(stats.waited)},
        {"hit_rate", HitRate(stats.waits, stats.reads)},
        {"open", daemon.session().open_reads()}}},
      {"pace", Describe(daemon.session().stalls())},
      {"downloads",
       {{"requests", stats.downloads.requests},
        {"bytes", stats.downloads.bytes},
        {"retries", stats.downloads.retries},
        {"throttled", stats.downloads.throttled},
        {"hedged", stats.downloads.hedged},
        {"latest_failure", OrNull(stats.downloads.latest_failure)},
        {"in_flight", stats.downloads.in_flight},
        {"window", stats.downloads.window}}},
      {"cache",
       {{"directory", directories.front()},
        {"directories", directories},
        {"used_bytes", usage.used},
        {"limit_bytes", usage.limit},
        {"damaged_extents", cache.damaged_extents()},
        {"losses", cache.times_lost()}}},
      {"shared_cache", Describe(daemon.dataset().data_path().shared_cache.get())},
      {"scratch", OrNull(daemon.session().scratch_directory())},
      {"memory", {{"used_bytes", MemoryInUse()}, {"budget_bytes", daemon.options().dataset.memory_budget()}}},
      {"fills", DescribeFills(daemon)},
      {"jobs", DescribeJobs(daemon, stats.downloads)},
      {"lookaheads", DescribeLookaheads(daemon)},
      {"errors", {{"eio", errors.io}, {"estale", errors.stale}, {"latest", errors.latest}}},
      {"log_file", OrNull(daemon.log_file())},
      {"metrics_url", OrNull(daemon.metrics_url())},
  };
}

}  // namespace feedfs
