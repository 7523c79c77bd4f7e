// feedfs check
#include <fmt/ranges.h>

#include "check/check.h"

#include "base/staged_file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "tables/table.h"

namespace feedfs {

Status RunCheck(const CheckArguments& arguments) {
  const std::string output = ExpandTilde(arguments.output);
  const bool exists = HasContents(output);
  const bool is_earlier_table = exists && FileBeginsWith(output, kCheckTableHeader);
  if (exists && !is_earlier_table && !arguments.force)
    return InvalidError(arguments.output +
                        " exists and is no table of a check; choose another name, or give --force");
  if (arguments.json && output == kStandardInput)
    return InvalidError("--json and the table cannot both be printed; give -o a file");
  CheckOptions options{arguments.quick, !output.empty()};
  if (is_earlier_table) {
    FEEDFS_ASSIGN(options.earlier_table, ReadFile(output, kMaxTableSize));
  }
  FEEDFS_ASSIGN(const Checked checked, CheckDataset(arguments.dataset, options));
  const CheckReport& report = checked.report;
  if (arguments.json) {
    PrintJson(report.ToJson());
  } else if (output != kStandardInput) {
    for (const Finding& finding : report.findings)
      fmt::print("{:<13}  {}: {}\n", TextOf(finding.problem).key, Printable(finding.path),
                 Printable(finding.detail));
    if (report.findings.empty())
      fmt::print(
          "Checked {}{}, and found no problem.\n", FormatCount(report.files, "file"),
          report.is_quick ? " by their listing and annotations" : ", " + FormatSize(report.bytes_read));
  }
  if (!output.empty())
    FEEDFS_TRY(SaveOutput(arguments.output, checked.table, arguments.umask, "; choose another -o"));
  if (report.findings.empty()) return {};
  (void)std::fflush(stdout);
  std::vector<std::string> counts;
  for (size_t kind = 0; kind < report.counts.size(); ++kind) {
    if (report.counts[kind] > 0)
      counts.push_back(fmt::format("{} {}", FormatCount(report.counts[kind]), kProblemTexts[kind].key));
  }
  const bool has_file = !output.empty() && output != kStandardInput;
  return InvalidError(
      "found {} in {} ({}); to leave such files out, {}add --labels {} --where 'problem IS NULL'",
      FormatCount(report.findings.size(), "problem"), FormatCount(report.files, "file"),
      fmt::join(counts, ", "), has_file ? "" : "check with -o FILE, and ",
      has_file ? ShellQuote(arguments.output) : "FILE");
}

}  // namespace feedfs
