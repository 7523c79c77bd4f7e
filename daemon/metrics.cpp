#include "daemon/metrics.h"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace feedfs {
namespace {

struct Metric {
  std::string_view name;  // A counter's ends in _total.
  const char* place;      // In the report.
  const char* help;
};

constexpr auto kMetrics = std::to_array<Metric>({
    {"start_time_seconds", "/mounted_at", "When it was mounted."},
    {"restarts_total", "/restarts", "Times that the serving process has died or hung, and was replaced."},
    {"files", "/files", "Files in the snapshot."},
    {"size_bytes", "/bytes", "Their size."},
    {"reads_total", "/reads/count", "Reads that the page cache did not answer."},
    {"read_bytes_total", "/reads/bytes", "Their size."},
    {"read_waits_total", "/reads/waited", "Reads that waited for a download."},
    {"read_wait_seconds_total", "/reads/wait_seconds", "How long they waited."},
    {"open_reads", "/reads/open", "Reads that are not answered yet."},
    {"longest_wait_seconds", "/pace/longest_wait_seconds", "The age of the oldest of those."},
    {"readers", "/pace/readers", "Threads that have read lately."},
    {"readers_waiting_ratio", "/pace/waiting_share", "The share of their time that they waited, over 10 s."},
    {"eio_total", "/errors/eio", "Calls that failed with EIO."},
    {"estale_total", "/errors/estale", "Reads of objects that changed after they were listed."},
    {"requests_total", "/downloads/requests", "Requests for objects' bytes."},
    {"downloaded_bytes_total", "/downloads/bytes", "What they brought."},
    {"retries_total", "/downloads/retries", "Requests that failed and were made again."},
    {"throttled_total", "/downloads/throttled", "Requests that the store throttled."},
    {"hedges_total", "/downloads/hedged", "Requests that were sent beside a slow one."},
    {"requests_in_flight", "/downloads/in_flight", "Requests that are under way."},
    {"cache_used_bytes", "/cache/used_bytes", "What the cache holds, of all mounts."},
    {"cache_limit_bytes", "/cache/limit_bytes", "Its limit; 0 while there is no cache."},
    {"cache_damaged_extents_total", "/cache/damaged_extents", "Cached pieces that failed their check."},
    {"cache_losses_total", "/cache/losses", "Times that the cache's index was found damaged or gone."},
    {"shared_hit_bytes_total", "/shared_cache/hit_bytes", "What came from the shared cache."},
    {"shared_origin_bytes_total", "/shared_cache/origin_bytes", "What came from the origin instead."},
    {"shared_written_bytes_total", "/shared_cache/written_bytes", "What was written back."},
    {"shared_damaged_total", "/shared_cache/damaged", "Its entries that failed their check."},
    {"shared_failures_total", "/shared_cache/failures", "Requests to it that failed."},
    {"memory_used_bytes", "/memory/used_bytes", "The daemon's memory, apart from mapped files."},
    {"memory_budget_bytes", "/memory/budget_bytes", "Its budget."},
});

std::string LabelValue(const nlohmann::ordered_json& text) {
  std::string escaped;
  for (const char c : Printable(text.get<std::string>()))
    escaped += c == '\\' || c == '"' ? std::string{'\\', c} : std::string{c};
  return '"' + escaped + '"';
}

}  // namespace

std::string FormatMetrics(const nlohmann::ordered_json& report) {
  std::string text;
  const auto add = [&](std::string_view name, const char* help, const std::string& labels,
                       const std::string& value) {
    text += fmt::format("# HELP feedfs_{0} {1}\n# TYPE feedfs_{0} {2}\nfeedfs_{0}{{{3}}} {4}\n", name, help,
                        name.ends_with("_total") ? "counter" : "gauge", labels, value);
  };
  const std::string point = "mount_point=" + LabelValue(report.at("mount_point"));
  add("mount_info", "What is mounted.",
      fmt::format("{},source={},version={}", point, LabelValue(report.at("source")),
                  LabelValue(report.at("version"))),
      "1");
  for (const Metric& metric : kMetrics) {
    const nlohmann::ordered_json::json_pointer place(metric.place);
    if (!report.at(place.parent_pointer()).is_null())
      add(metric.name, metric.help, point, report.at(place).dump());
  }
  return text;
}

}  // namespace feedfs
