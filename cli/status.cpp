// feedfs status
#include <fmt/core.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "catalog/path_rules.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/running_mount.h"

namespace feedfs {
namespace {

using Json = nlohmann::ordered_json;

Result<Json> FetchReport(const MountEntry& mount) {
  FEEDFS_ASSIGN(ControlConnection connection, Ask(mount, "status"));
  FEEDFS_ASSIGN(const std::string line, ReceiveAnswer(mount, connection));
  return Json::parse(line);
}

void Row(std::string_view label, const std::string& text) {
  fmt::print("  {:<11}{}\n", label, Printable(text));
}
std::string Text(const Json& value) { return value.get<std::string>(); }
std::string Size(const Json& bytes) { return FormatSize(bytes.get<uint64_t>()); }
std::string Count(const Json& count) { return FormatCount(count.get<uint64_t>()); }

void PrintLeftOut(const Json& reasons) {
  for (const auto& [key, explanation] : kLeftOutTexts) {
    const Json& reason = reasons.at(std::string(key));
    const uint64_t count = reason.at("count");
    if (count == 0) continue;
    Row("left out", fmt::format("{} ({}):", FormatCount(count, "object"), explanation));
    for (const Json& example : reason.at("examples")) Row("", "  " + Text(example));
    if (const uint64_t more = count - reason.at("examples").size(); more > 0) {
      Row("", fmt::format("  and {} more, which 'feedfs ls --left-out' names", FormatCount(more)));
    }
  }
}

void PrintFill(const Json& fill) {
  std::string state = Text(fill.at("state"));
  if (state == "too_large") state = "not filled";
  if (state == "paused") state = "paused until it is read again";
  const std::string problem = Text(fill.at("problem"));
  Row("fill", fmt::format("{}: {}{}", Text(fill.at("path")), state,
                          problem.empty() ? fmt::format(", {} of {}", Size(fill.at("cached_bytes")),
                                                        Size(fill.at("bytes")))
                                          : ", " + problem));
}

void PrintJob(const Json& job) {
  const std::string state = Text(job.at("state"));
  const std::string order = state == "recognised"
                                ? fmt::format("{}: {}", Text(job.at("path")), Text(job.at("order")))
                            : state == "announced" ? "its order was announced"
                            : state == "searching" ? "looking for its order"
                            : state == "unknown"   ? "its order is not known"
                                                   : "no order has been needed";
  Row("job",
      fmt::format("pid {}, {}; {}", job.at("pid").dump(), FormatCount(job.at("readers"), "reader"), order));
  const std::chrono::duration<double> waited(job.at("wait_seconds").get<double>());
  Row("", fmt::format("{}, {:.1f}% ready in time ({:.0f}% lately); readers waited {} in all",
                      FormatCount(job.at("files"), "file"), 100 * job.at("hit_rate").get<double>(),
                      100 * job.at("recent_hit_rate").get<double>(),
                      FormatDuration(std::chrono::round<Duration>(waited))));
  if (!job.at("advice").is_null()) Row("", Text(job.at("advice")));
}

void PrintReport(const Json& report) {
  fmt::print("{}\n", Printable(Text(report.at("mount_point"))));
  Row("source", Text(report.at("source")) + (report.value("offline", false) ? " (offline)" : ""));
  if (report.at("state") != "serving") return Row("problem", Text(report.at("problem")));
  const Json& reads = report.at("reads");
  const Json& downloads = report.at("downloads");
  const Json& cache = report.at("cache");
  const Json& errors = report.at("errors");
  Row("data",
      fmt::format("{}, {}, listed {}", FormatCount(report.at("files"), "file"), Size(report.at("bytes")),
                  FormatAge(static_cast<WallTime>(report.at("listed_at").get<double>() * 1000))));
  PrintLeftOut(report.at("left_out"));
  Row("cache", fmt::format("{} of {} in {}", Size(cache.at("used_bytes")), Size(cache.at("limit_bytes")),
                           Text(cache.at("directory"))));
  if (cache.at("damaged_extents") != 0)
    Row("", Count(cache.at("damaged_extents")) + " damaged, and downloaded again");
  const std::chrono::duration<double> waited(reads.at("wait_seconds").get<double>());
  Row("reads", fmt::format("{} ({}); {} waited for a download, {} in all", Count(reads.at("count")),
                           Size(reads.at("bytes")), Count(reads.at("waited")),
                           FormatDuration(std::chrono::round<Duration>(waited))));
  Row("downloads",
      fmt::format("{} in {}; {} retried, {} throttled, {} in flight", Size(downloads.at("bytes")),
                  FormatCount(downloads.at("requests"), "request"), Count(downloads.at("retries")),
                  Count(downloads.at("throttled")), Count(downloads.at("in_flight"))));
  for (const Json& fill : report.at("fills")) PrintFill(fill);
  for (const Json& job : report.value("jobs", Json::array())) PrintJob(job);
  Row("errors", errors.at("latest").empty()
                    ? "none"
                    : fmt::format("{} EIO, {} ESTALE; the latest:", Count(errors.at("eio")),
                                  Count(errors.at("estale"))));
  for (const Json& line : errors.at("latest")) Row("", "  " + Text(line));
  const Json& log = report.at("log_file");
  Row("daemon",
      fmt::format("pid {}, logging to {}", report.at("pid").dump(), log.is_null() ? "stderr" : Text(log)));
}

}  // namespace

Status RunStatus(const StatusArguments& arguments) {
  if (arguments.point) {
    FEEDFS_ASSIGN(const MountEntry mount, FindMount(*arguments.point));
    FEEDFS_ASSIGN(const Json report, FetchReport(mount));
    arguments.json ? PrintJson(report) : PrintReport(report);
    return {};
  }
  Json reports = Json::array();
  for (const MountEntry& mount : ReadMountTable()) {
    if (!mount.is_feedfs() || (geteuid() != 0 && mount.owner != geteuid())) continue;
    const Result<Json> report = FetchReport(mount);
    reports.push_back(report.ok()
                          ? *report
                          : Json{{"source", mount.source},
                                 {"state", report.status().code() == Code::kStale ? "stale" : "unreachable"},
                                 {"problem", report.status().message()}});
    reports.back()["mount_point"] = mount.point;
  }
  if (arguments.json) {
    PrintJson(reports);
  } else if (reports.empty()) {
    fmt::print("Nothing is mounted.\n");
  } else {
    for (const Json& report : reports) PrintReport(report);
  }
  return {};
}

}  // namespace feedfs
