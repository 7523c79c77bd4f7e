#include "cli/status_text.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/units.h"
#include "catalog/path_rules.h"

namespace feedfs {
namespace {

using Json = nlohmann::ordered_json;

std::string Row(std::string_view label, const std::string& text) {
  return fmt::format("  {:<11}{}\n", label, Printable(text));
}
std::string Text(const Json& value) { return value.get<std::string>(); }
std::string Size(const Json& bytes) { return FormatSize(bytes.get<uint64_t>()); }
std::string Count(const Json& count) { return FormatCount(count.get<uint64_t>()); }
std::string Time(const Json& seconds) {
  return FormatDuration(std::chrono::round<Duration>(std::chrono::duration<double>(seconds.get<double>())));
}

std::string HeadRows(const Json& report) {
  return Printable(Text(report.at("mount_point"))) + "\n" +
         Row("source", Text(report.at("source")) + (report.value("offline", false) ? " (offline)" : "")) +
         (report.at("state") == "serving" ? "" : Row("problem", Text(report.at("problem"))));
}

std::string VerdictRow(const Json& report) {
  const Json& pace = report.at("pace");
  const std::string verdict = Text(pace.at("verdict"));
  if (verdict == "idle") return Row("verdict", "idle: nothing is being read, or the page cache has it all");
  std::string rows = Row("verdict", fmt::format("{}: {} spent {:.0f}% of the time waiting",
                                                verdict == "holding_up"   ? "data is holding up training"
                                                : verdict == "borderline" ? "data may be slowing training"
                                                                          : "data is keeping up",
                                                FormatCount(pace.at("readers"), "reader"),
                                                100 * pace.at("waiting_share").get<double>()));
  if (pace.at("longest_wait_seconds") < 2) return rows;
  const Json& failure = report.at("downloads").at("latest_failure");
  return rows + Row("", fmt::format("a read has waited {}{}", Time(pace.at("longest_wait_seconds")),
                                    failure.is_null() ? "" : "; downloads fail with: " + Text(failure)));
}

std::string LeftOutRows(const Json& reasons) {
  std::string rows;
  for (const auto& [key, explanation] : kLeftOutTexts) {
    const Json& reason = reasons.at(std::string(key));
    const uint64_t count = reason.at("count");
    if (count == 0) continue;
    rows += Row("left out", fmt::format("{} ({}):", FormatCount(count, "object"), explanation));
    for (const Json& example : reason.at("examples")) rows += Row("", "  " + Text(example));
    if (const uint64_t more = count - reason.at("examples").size(); more > 0)
      rows += Row("", fmt::format("  and {} more, which 'feedfs ls --left-out' names", FormatCount(more)));
  }
  return rows;
}

std::string SnapshotRows(const Json& report) {
  const auto row = [](const Json& digest, const std::string& whose) {
    return Row("snapshot", (digest.is_null() ? "not worked out yet; ask again" : Text(digest)) + whose);
  };
  std::string rows = row(report.at("digest"), "");
  for (const Json& view : report.at("views"))
    rows += row(view.at("digest"), " (.views/" + Text(view.at("name")) + ")");
  const Json& node = report.at("node");
  if (node.at("count") == 1) return rows;
  return rows + Row("node", fmt::format("{}/{}, so it fetches what its own ranks read",
                                        node.at("index").dump(), node.at("count").dump()));
}

std::string SharedRows(const Json& shared) {
  if (shared.is_null()) return "";
  std::string rows =
      Row("shared", fmt::format("{} from {}, and {} from the origin; {} written",
                                Size(shared.at("hit_bytes")), Text(shared.at("url")),
                                Size(shared.at("origin_bytes")), Size(shared.at("written_bytes"))));
  if (shared.at("damaged") != 0)
    rows += Row("", Count(shared.at("damaged")) + " damaged, and downloaded again");
  return rows + (shared.at("problem").is_null() ? "" : Row("", Text(shared.at("problem"))));
}

std::string SpaceRows(const Json& report) {
  const Json& cache = report.at("cache");
  std::string rows = Row("cache", fmt::format("{} of {} in {}", Size(cache.at("used_bytes")),
                                              Size(cache.at("limit_bytes")), Text(cache.at("directory"))));
  if (cache.at("damaged_extents") != 0)
    rows += Row("", Count(cache.at("damaged_extents")) + " damaged, and downloaded again");
  if (const uint64_t losses = cache.at("losses"); losses > 0)
    rows += Row("", "its index was found damaged or gone " + FormatCount(losses, "time"));
  rows += SharedRows(report.at("shared_cache"));
  if (const Json& scratch = report.at("scratch"); !scratch.is_null()) rows += Row("scratch", Text(scratch));
  const Json& memory = report.at("memory");
  return rows + Row("memory",
                    fmt::format("{} of {}", Size(memory.at("used_bytes")), Size(memory.at("budget_bytes"))));
}

std::string FillRow(const Json& fill) {
  std::string state = Text(fill.at("state"));
  if (state == "too_large") state = "not filled";
  if (state == "paused") state = "paused until it is read again";
  const std::string problem = Text(fill.at("problem"));
  return Row("fill", fmt::format("{}: {}{}", Text(fill.at("path")), state,
                                 problem.empty() ? fmt::format(", {} of {}", Size(fill.at("cached_bytes")),
                                                               Size(fill.at("bytes")))
                                                 : ", " + problem));
}

std::string JobRows(const Json& job) {
  const std::string state = Text(job.at("state"));
  const std::string order = state == "recognised"
                                ? fmt::format("{}: {}", Text(job.at("path")), Text(job.at("order")))
                            : state == "announced" ? "its order was announced"
                            : state == "searching" ? "looking for its order"
                            : state == "unknown"   ? "its order is not known"
                                                   : "no order has been needed";
  return Row("job", fmt::format("pid {}, {}; {}", job.at("pid").dump(),
                                FormatCount(job.at("readers"), "reader"), order)) +
         Row("", fmt::format("{}, {:.1f}% ready in time ({:.0f}% lately); readers waited {} in all",
                             FormatCount(job.at("files"), "file"), 100 * job.at("hit_rate").get<double>(),
                             100 * job.at("recent_hit_rate").get<double>(), Time(job.at("wait_seconds")))) +
         (job.at("advice").is_null() ? "" : Row("", Text(job.at("advice"))));
}

std::string LookaheadRows(const Json& lookahead) {
  const Json& problem = lookahead.at("problem");
  const uint64_t ranges = lookahead.at("ranges");
  return Row("lookahead",
             fmt::format("pid {}, {}; {} foreseen, {} of them in vain{}", lookahead.at("pid").dump(),
                         Text(lookahead.at("state")), FormatCount(lookahead.at("files"), "file"),
                         Count(lookahead.at("unread")),
                         ranges == 0 ? "" : "; and " + FormatCount(ranges, "range"))) +
         (problem.is_null() ? ""
                            : Row("", (lookahead.at("state") == "ended" ? "" : "earlier: ") + Text(problem)));
}

std::string ErrorRows(const Json& errors) {
  if (errors.at("latest").empty()) return Row("errors", "none");
  std::string rows = Row("errors", fmt::format("{} EIO, {} ESTALE; the latest:", Count(errors.at("eio")),
                                               Count(errors.at("estale"))));
  for (const Json& line : errors.at("latest")) rows += Row("", "  " + Text(line));
  return rows;
}

std::string TroubleOf(const Json& downloads) {
  return fmt::format("{} retried, {} throttled, {} hedged, {} in flight", Count(downloads.at("retries")),
                     Count(downloads.at("throttled")), Count(downloads.at("hedged")),
                     Count(downloads.at("in_flight")));
}

std::string TotalRows(const Json& report) {
  const Json& reads = report.at("reads");
  const Json& downloads = report.at("downloads");
  return Row("reads", fmt::format("{} ({}); {} waited for a download, {} in all", Count(reads.at("count")),
                                  Size(reads.at("bytes")), Count(reads.at("waited")),
                                  Time(reads.at("wait_seconds")))) +
         Row("downloads",
             fmt::format("{} in {}; {}", Size(downloads.at("bytes")),
                         FormatCount(downloads.at("requests"), "request"), TroubleOf(downloads)));
}

std::string RateRows(const Json& report, const Json& earlier, double seconds) {
  const auto rate = [&](const char* part, const char* name) {
    return (report.at(part).at(name).get<double>() - earlier.at(part).at(name).get<double>()) / seconds;
  };
  const auto whole = [&](const char* part, const char* name) {
    return static_cast<uint64_t>(std::llround(rate(part, name)));
  };
  const double reads = rate("reads", "count");
  return Row("reads",
             fmt::format("{}/s in {}/s{}", FormatSize(whole("reads", "bytes")),
                         FormatCount(whole("reads", "count"), "read"),
                         reads > 0 ? fmt::format("; {:.1f}% ready in time",
                                                 100 * std::max(0.0, 1 - rate("reads", "waited") / reads))
                                   : "")) +
         Row("downloads", fmt::format("{}/s in {}/s; {}", FormatSize(whole("downloads", "bytes")),
                                      FormatCount(whole("downloads", "requests"), "request"),
                                      TroubleOf(report.at("downloads"))));
}

}  // namespace

std::string DescribeMount(const Json& report) {
  std::string text = HeadRows(report);
  if (report.at("state") != "serving") return text;
  text +=
      Row("data",
          fmt::format("{}, {}, listed {}", FormatCount(report.at("files"), "file"), Size(report.at("bytes")),
                      FormatAge(static_cast<WallTime>(report.at("listed_at").get<double>() * 1000))));
  text += SnapshotRows(report) + LeftOutRows(report.at("left_out")) + VerdictRow(report) + TotalRows(report) +
          SpaceRows(report);
  for (const Json& fill : report.at("fills")) text += FillRow(fill);
  for (const Json& job : report.at("jobs")) text += JobRows(job);
  for (const Json& each : report.at("lookaheads")) text += LookaheadRows(each);
  text += ErrorRows(report.at("errors"));
  if (const Json& url = report.at("metrics_url"); !url.is_null()) text += Row("metrics", Text(url));
  const Json& log = report.at("log_file");
  const uint64_t restarts = report.at("restarts");
  return text + Row("daemon", fmt::format("pid {}{}, logging to {}", report.at("pid").dump(),
                                          restarts == 0 ? "" : ", after " + FormatCount(restarts, "restart"),
                                          log.is_null() ? "stderr" : Text(log)));
}

std::string DescribeActivity(const Json& report, const Json& earlier, double seconds) {
  constexpr double kLately = 60;
  std::string text = HeadRows(report);
  if (report.at("state") != "serving") return text;
  text += VerdictRow(report) + (earlier.is_null() ? TotalRows(report) : RateRows(report, earlier, seconds)) +
          SpaceRows(report) + ErrorRows(report.at("errors"));
  for (const Json& fill : report.at("fills")) text += fill.at("state") == "done" ? "" : FillRow(fill);
  for (const Json& job : report.at("jobs")) text += job.at("idle_seconds") > kLately ? "" : JobRows(job);
  for (const Json& each : report.at("lookaheads"))
    text += each.at("idle_seconds") > kLately ? "" : LookaheadRows(each);
  return text;
}

}  // namespace feedfs
