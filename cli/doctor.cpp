// feedfs doctor
#include "daemon/doctor/doctor.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"

namespace feedfs {

Status RunDoctor(const DoctorArguments& arguments) {
  struct Printer : Checkup {
    void Add(const std::string& check, Verdict verdict, const std::string& detail) override {
      const char* word = std::array{"ok", "warning", "failed"}[static_cast<size_t>(verdict)];
      failed += verdict == Verdict::kFailed ? 1 : 0;
      report.push_back({{"check", check}, {"verdict", word}, {"detail", detail}});
      if (!json) fmt::print("{:<9}{:<13}{}\n", word, check, Printable(detail));
      (void)std::fflush(stdout);
    }
    bool json = false;
    nlohmann::ordered_json report;
    uint64_t failed = 0;
  } printer;
  printer.json = arguments.json;
  RunChecks(arguments.dataset, printer);
  if (arguments.json) PrintJson(printer.report);
  return printer.failed == 0 ? Status() : IoError(FormatCount(printer.failed, "check") + " failed");
}

}  // namespace feedfs
