#include "fs/control_service.h"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/process.h"
#include "base/text.h"
#include "fs/metrics.h"

namespace feedfs {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kExamplesOfLeftOut = 20;
constexpr Duration kProgressInterval = std::chrono::milliseconds(50);

std::string Dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }
double UnixTime(WallTime time) { return static_cast<double>(time) / 1000; }

Json Describe(const FillProgress& progress) {
  constexpr std::array kStates = {"measuring", "running", "paused", "done", "too_large", "failed"};
  return {{"state", kStates.at(static_cast<size_t>(progress.state))},
          {"files", progress.files},
          {"bytes", progress.bytes},
          {"cached_bytes", progress.cached_bytes},
          {"problem", progress.problem}};
}

std::vector<const Tree*> TreesOf(const ControlService& mount) {
  std::vector<const Tree*> trees = mount.views.Opened();
  trees.insert(trees.begin(), &mount.tree);
  return trees;
}

double HitRate(uint64_t waits, uint64_t all) {
  return all == 0 ? 1 : static_cast<double>(Excess(all, waits)) / static_cast<double>(all);
}

// What to do if its readers are still waiting. Null if they are not.
Json Advise(const JobReport& job, bool being_filled, const SchedulerStats& downloads) {
  using State = JobReport::State;
  if (job.recent_waits < 0.05) return {};
  if (being_filled) return "the cache is being filled, and the waits will end with that";
  if (job.state == State::kRecognised || job.state == State::kAnnounced) {
    if (job.recent_strays > job.recent_waits / 2)
      return "some of its reads follow no order; announce them all, with feedfs.announce(loader, paths=...)";
    if (downloads.throttled > 0)
      return "downloads are behind, and the store has throttled them; ask it for a higher rate, or raise "
             "--cache-size";
    return "downloads are behind; unless the network is full, mount with a larger --buffer-size or "
           "--max-requests";
  }
  return std::string(job.state == State::kSearching
                         ? "a seed can take a minute to find; to be spared that,"
                         : "to end the waits, raise --cache-size until the data fits, or") +
         " announce the order with feedfs.announce(loader) in Python, or with 'feedfs warm --order'";
}

Json DescribeJobs(const ControlService& mount, const SchedulerStats& downloads) {
  constexpr std::array kStates = {"watching", "searching", "recognised", "announced", "unknown"};
  Json jobs = Json::array();
  for (const Tree* tree : TreesOf(mount)) {
    for (const JobReport& job : tree->prefetcher.Jobs()) {
      const Result<Entry> scope = tree->catalog.Get(job.scope);
      jobs.push_back({{"pid", job.process},
                      {"readers", job.readers},
                      {"state", kStates.at(static_cast<size_t>(job.state))},
                      {"path", tree->PathInMount(scope.ok() ? *scope : tree->catalog.root())},
                      {"order", job.order.empty() ? Json() : Json(job.order)},
                      {"files", job.files},
                      {"predicted", job.predicted},
                      {"waited", job.waits},
                      {"wait_seconds", Seconds(job.waited)},
                      {"hit_rate", HitRate(job.waits, job.files)},
                      {"recent_hit_rate", 1 - job.recent_waits},
                      {"idle_seconds", Seconds(Clock::now() - job.last_read)},
                      {"advice", Advise(job, tree->prefetcher.IsBeingFilled(job.latest_file), downloads)}});
    }
  }
  return jobs;
}

Json DescribeFills(const ControlService& mount) {
  Json fills = Json::array();
  for (const Tree* tree : TreesOf(mount)) {
    for (const auto& fill : tree->prefetcher.Fills()) {
      Json item = {{"path", tree->PathInMount(fill->request().scope.top)}};
      item.update(Describe(fill->progress()));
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

Json OrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json Describe(const PaceReport& pace) {
  constexpr std::array kVerdicts = {"idle", "keeping_up", "borderline", "holding_up"};
  return {{"verdict", kVerdicts.at(static_cast<size_t>(pace.verdict))},
          {"readers", pace.readers},
          {"waiting_share", pace.waiting_share},
          {"longest_wait_seconds", Seconds(pace.longest_wait)}};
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

Json DescribeViews(const ControlService& mount, TimePoint deadline) {
  Json views = Json::array();
  for (const Tree* tree : mount.views.Opened())
    views.push_back({{"name", tree->view_name}, {"digest", DigestOf(*tree, deadline)}});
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

// It is well within what a command waits for its answer.
constexpr Duration kTimeForDigests = std::chrono::seconds(4);

Json Report(const ControlService& mount, Duration for_digests) {
  const TimePoint deadline = Clock::now() + for_digests;
  const Catalog& catalog = mount.tree.catalog;
  const FetcherStats stats = mount.fetcher.stats();
  const ErrorLog::Summary errors = mount.session.errors();
  const CacheKeeper& cache = mount.fetcher.keeper();
  const CacheUsage usage = cache.Usage();
  return {
      {"mount_point", mount.mount_point},
      {"source", catalog.info().source},
      {"state", "serving"},
      {"pid", getpid()},
      {"version", FEEDFS_VERSION},
      {"offline", mount.fetcher.options().offline},
      {"mounted_at", UnixTime(mount.mounted_at)},
      {"listed_at", UnixTime(catalog.info().listed_at)},
      {"files", catalog.root().files},
      {"bytes", catalog.root().size},
      {"digest", DigestOf(mount.tree, deadline)},
      {"views", DescribeViews(mount, deadline)},
      {"node", {{"index", mount.node.index}, {"count", mount.node.count}}},
      {"left_out", DescribeLeftOut(catalog)},
      {"reads",
       {{"count", stats.reads},
        {"bytes", stats.read_bytes},
        {"waited", stats.waits},
        {"wait_seconds", Seconds(stats.waited)},
        {"hit_rate", HitRate(stats.waits, stats.reads)},
        {"open", mount.session.open_reads()}}},
      {"pace", Describe(mount.session.pace())},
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
       {{"directory", mount.cache_directory},
        {"used_bytes", usage.used},
        {"limit_bytes", usage.limit},
        {"damaged_extents", cache.damaged_extents()},
        {"losses", cache.times_lost()}}},
      {"shared_cache", Describe(mount.shared_cache)},
      {"scratch", OrNull(mount.session.scratch_directory())},
      {"memory", {{"used_bytes", MemoryInUse()}, {"budget_bytes", mount.memory_budget}}},
      {"fills", DescribeFills(mount)},
      {"jobs", DescribeJobs(mount, stats.downloads)},
      {"errors", {{"eio", errors.io}, {"estale", errors.stale}, {"latest", errors.latest}}},
      {"log_file", OrNull(mount.log_file)},
      {"metrics_url", OrNull(mount.metrics_url)},
  };
}

struct Place {
  const Tree* tree;
  Entry entry;
};

Result<Place> Locate(const ControlService& mount, std::string_view path) {
  std::vector<std::string_view> names = Split(path, '/');
  std::erase(names, "");
  const Tree* tree = &mount.tree;
  if (!names.empty() && names[0] == kViewsFolder && !tree->catalog.Resolve(kViewsFolder).ok()) {
    if (names.size() == 1) return Status(Code::kInvalid, "it holds views, and is none itself");
    FEEDFS_ASSIGN(tree, mount.views.Find(std::string(names[1])));
    path.remove_prefix(names[1].end() - path.begin());
  }
  FEEDFS_ASSIGN(const Entry entry, tree->catalog.Resolve(path));
  return Place{tree, entry};
}

Json LendCatalog(const Result<Place>& place) {
  const Result<std::string> path = place.ok() ? place->tree->catalog.PathOf(place->entry) : place.status();
  if (!path.ok()) return {{"problem", path.status().message()}};
  return {{"fd", place->tree->catalog.file().get()},
          {"path", Hex(*path)},
          {"spelling", Hex(place->tree->spelling)},
          {"info", Hex(catalog_format::EncodeInfo({.origins = place->tree->origins}))}};
}

void Warm(const Result<Place>& place, const ControlConnection& connection) {
  if (!place.ok()) {
    connection.Send(
        Dump(Describe({.state = FillProgress::State::kFailed, .problem = place.status().message()})));
    return;
  }
  const std::shared_ptr<Fill> fill = place->tree->prefetcher.Warm(place->entry);
  for (FillProgress progress; !progress.finished();) {
    std::this_thread::sleep_for(kProgressInterval);
    progress = fill->progress();
    if (!connection.Send(Dump(Describe(progress)))) return fill->Cancel();
  }
}

}  // namespace

std::string ControlService::Metrics() const { return FormatMetrics(Report(*this, {})); }

void ControlService::Handle(const std::string& request, const ControlConnection& connection) const {
  if (request == "status") connection.Send(Dump(Report(*this, kTimeForDigests)));
  const std::string argument = FromHex(std::string_view(request).substr(request.find(' ') + 1));
  if (request.starts_with("warm ")) Warm(Locate(*this, argument), connection);
  if (request.starts_with("catalog ")) connection.Send(Dump(LendCatalog(Locate(*this, argument))));
  if (request.starts_with("forget ")) {
    session.ForgetView(argument);
    connection.Send("{}");
  }
}

}  // namespace feedfs
