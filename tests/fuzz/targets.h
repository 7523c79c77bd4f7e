// The parsers' fuzz targets. Each gives its input to several parsers, and aborts if what one accepts breaks
// what its callers rely on. run.py has the seeds, and runs them.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

namespace feedfs::fuzz {

inline void Require(bool holds, const char* what) {
  if (holds) return;
  (void)std::fprintf(stderr, "this does not hold: %s\n", what);
  std::abort();
}

void Address(const std::string& input);
void Settings(const std::string& input);
void Listing(const std::string& input);
void Labels(const std::string& input);
void AnnotationFiles(const std::string& input);
void Workbook(const std::string& input);
void RecipeFlags(const std::string& input);
void Zip(const std::string& input);
void Tar(const std::string& input);
void Stream(const std::string& input);
void Parquet(const std::string& input);
void Pages(const std::string& input);
void Snappy(const std::string& input);
void Records(const std::string& input);
void Arrays(const std::string& input);
void Picture(const std::string& input);
void Reply(const std::string& input);
void Export(const std::string& input);

}  // namespace feedfs::fuzz
