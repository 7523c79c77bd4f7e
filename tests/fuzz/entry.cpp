// libFuzzer's way in. FEEDFS_FUZZ_TARGET names the target.
#include <map>

#include "base/text.h"
#include "tests/fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace feedfs::fuzz;  // NOLINT(google-build-using-namespace)
  static const auto target =
      std::map<std::string, void (*)(const std::string&)>{
          {"address", Address},   {"settings", Settings},  {"listing", Listing},
          {"labels", Labels},     {"recipe", RecipeFlags}, {"zip", Zip},
          {"tar", Tar},           {"stream", Stream},      {"parquet", Parquet},
          {"pages", Pages},       {"snappy", Snappy},      {"records", Records},
          {"export", Export},     {"arrays", Arrays},      {"annotations", AnnotationFiles},
          {"workbook", Workbook}, {"picture", Picture},    {"reply", Reply}}
          .at(feedfs::GetEnv("FEEDFS_FUZZ_TARGET"));
  target(std::string(reinterpret_cast<const char*>(data), size));
  return 0;
}
