// How a mount stores the scores that are reported to it.
#pragma once

#include "dataset/tree.h"
#include "views/store/score_store.h"

namespace feedfs {

// Thread-safe.
class ScoreSink {
 public:
  explicit ScoreSink(const std::string& data_dir) : store_(ScoreStore::Locate(data_dir)) {}
  // A score for each of `files`. It may wait for the data directory's disk, and logs why when it begins to
  // fail.
  Status Store(const Tree& tree, const std::string& name, std::span<const Entry> files,
               std::span<const float> values);

 private:
  const Result<ScoreStore> store_;
  std::atomic<bool> failing_ = false;
};

}  // namespace feedfs
