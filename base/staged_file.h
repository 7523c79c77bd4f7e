// Replaces a file whole or not at all.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/file.h"

namespace feedfs {

// It is written aside, and removed again unless it is published.
class StagedFile {
 public:
  // What its name begins with, for whoever tidies up after a crash.
  static constexpr std::string_view kPrefix = ".unfinished-";

  static Result<StagedFile> Beside(const std::string& target);
  StagedFile(StagedFile&&) = default;
  ~StagedFile();

  const Fd& file() const { return file_; }
  struct Options {
    bool sync = true;     // It is on the disk, under its name, by the time that this returns.
    bool replace = true;  // If not, a target that exists is kInvalid.
  };
  // Gives it the target's name.
  Status Publish(Options options);

 private:
  StagedFile(std::string target, std::string aside, Fd file)
      : target_(std::move(target)), aside_(std::move(aside)), file_(std::move(file)) {}

  std::string target_;
  std::string aside_;
  Fd file_;
  bool published_ = false;
};

// For what the user asked for and may pass on, so its mode follows `umask`. A pipe or a device is just
// written to.
Status WriteOutput(const std::string& path, std::string_view bytes, mode_t umask);
// Likewise for a `place` as the user typed it, where "-" is standard output. It says what it wrote.
Status SaveOutput(const std::string& place, std::string_view bytes, mode_t umask, std::string_view remedy);

}  // namespace feedfs
