#include "cli/checkup.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/units.h"
#include "cli/json_output.h"

namespace feedfs {
namespace {

using Json = nlohmann::ordered_json;

const char* WordFor(Checkup::Verdict verdict) {
  return std::array{"ok", "warning", "failed"}[static_cast<size_t>(verdict)];
}

}  // namespace

void Checkup::Add(const std::string& check, Verdict verdict, const std::string& detail) {
  findings_.push_back({check, verdict, detail});
  if (json_) return;
  fmt::print("{:<9}{:<13}{}\n", WordFor(verdict), check, Printable(detail));
  (void)std::fflush(stdout);
}

Status Checkup::Finish() const {
  if (json_) {
    Json report = Json::array();
    for (const Finding& finding : findings_)
      report.push_back(
          {{"check", finding.check}, {"verdict", WordFor(finding.verdict)}, {"detail", finding.detail}});
    PrintJson(report);
  }
  const auto failed = std::ranges::count(findings_, Verdict::kFailed, &Finding::verdict);
  return failed == 0 ? Status() : Status(Code::kIo, FormatCount(failed, "check") + " failed");
}

}  // namespace feedfs
