// Writes embeddings so that a run which is cut short can go on: rows into FILE.partial, and how many of those
// are safely there into FILE.progress. FILE itself appears only whole.
#pragma once

#include <sys/types.h>

#include <string>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"

namespace feedfs {

class EmbeddingFile {
 public:
  struct Plan {
    std::string path;
    uint64_t rows = 0;
    uint64_t width = 0;
    Hash128 identity;  // Of the model and the files. With another, it starts again.
    mode_t umask = 0;
  };
  static Result<EmbeddingFile> Open(Plan plan);

  uint64_t rows_done() const { return rows_done_; }
  uint64_t skipped() const { return skipped_; }
  // `skipped` of the rows stand for files with no embedding.
  Status Append(std::string_view rows, uint64_t skipped);
  // Has a later run go on from here. Append does so every few seconds.
  Status SaveProgress();
  // The list of `paths` and the files' identities go beside it.
  Status Finish(std::string_view paths, std::span<const Hash128> files);
  void Discard() const;

 private:
  explicit EmbeddingFile(Plan plan);
  uint64_t OffsetOf(uint64_t row) const;
  void Resume();

  Plan plan_;
  std::string partial_;
  std::string progress_;
  std::string header_;
  Fd file_;
  uint64_t rows_done_ = 0;
  uint64_t skipped_ = 0;
  TimePoint next_save_;
};

}  // namespace feedfs
