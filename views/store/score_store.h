// The scores that training has reported, such as losses: a file for each name in the data directory, to which
// any number of threads and processes may add. docs/formats.md describes it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/hash.h"
#include "base/status.h"

namespace feedfs {

struct FileScore {
  Hash128 file;  // From IdentifyFile.
  float value = 0;
};

// Each file's latest.
class Scores {
 public:
  explicit Scores(std::vector<FileScore> oldest_first);
  std::optional<float> Of(const Hash128& file) const;
  const std::vector<FileScore>& all() const { return scores_; }

 private:
  std::vector<FileScore> scores_;  // By file.
};

class ScoreStore {
 public:
  static Result<ScoreStore> Locate(const std::string& data_dir);
  // One that an expression can spell, and that no column of every file has.
  static Status CheckName(std::string_view name);

  const std::string& directory() const { return directory_; }
  std::string PathOf(const std::string& name) const;
  // Sorted.
  std::vector<std::string> Names() const;
  // Once it returns they outlast the process, and a power cut when the kernel has written them.
  Status Add(const std::string& name, std::span<const FileScore> scores) const;
  // Warns of damaged records, and passes over them. kNotFound if there is no such name.
  Result<Scores> Load(const std::string& name) const;
  Status Remove(const std::string& name) const;

 private:
  explicit ScoreStore(std::string directory) : directory_(std::move(directory)) {}
  Status NoSuchScores(const std::string& name) const;

  std::string directory_;
};

// The scores in the bytes of such a file, and how many records are damaged.
Result<Scores> DecodeScores(std::string_view bytes, uint64_t& damaged);

}  // namespace feedfs
