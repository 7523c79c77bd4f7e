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
  static Result<StagedFile> Beside(const std::string& target);
  StagedFile(StagedFile&&) = default;
  ~StagedFile();

  const Fd& file() const { return file_; }
  // Syncs it, and gives it the target's name.
  Status Publish();

 private:
  StagedFile(std::string target, std::string aside, Fd file)
      : target_(std::move(target)), aside_(std::move(aside)), file_(std::move(file)) {}

  std::string target_;
  std::string aside_;
  Fd file_;
};

// For what the user asked for and may pass on, so its mode follows `umask`. A pipe or a device is just
// written to.
Status WriteOutput(const std::string& path, std::string_view bytes, mode_t umask);

}  // namespace feedfs
