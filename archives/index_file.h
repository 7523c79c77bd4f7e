// The stored indexes of one object: of the archive that it is and those nested in it, or of its rows. The
// file is only appended to, in checksummed records, so a scan that is interrupted leaves what it had found.
#pragma once

#include <atomic>
#include <map>
#include <vector>

#include "base/file.h"
#include "base/hash.h"
#include "base/mutex.h"

namespace feedfs {

// Thread-safe. If the file cannot be read or written, it holds nothing.
class IndexFile {
 public:
  struct Subject {
    std::string place;    // Tells the object from all others.
    std::string version;  // When this differs, the file is emptied.
    std::string source;   // For `feedfs cache`.
  };

  // Waits while another process has it open, unless `cancelled` turns true.
  IndexFile(const std::string& directory, const Subject& subject, const std::atomic<bool>& cancelled);

  // The records that were under `key` when the file was opened. They can be taken once.
  std::vector<std::string> Take(const Hash128& key);
  void Append(const Hash128& key, std::string_view record);
  // Why something could not be stored.
  Status failure();

 private:
  Status Load(const std::string& version) REQUIRES(mutex_);
  void Write(std::string_view record) REQUIRES(mutex_);

  Mutex mutex_;
  Fd file_ GUARDED_BY(mutex_);
  uint64_t size_ GUARDED_BY(mutex_) = 0;
  std::map<Hash128, std::vector<std::string>> stored_ GUARDED_BY(mutex_);
  Status failure_ GUARDED_BY(mutex_);
};

struct StoredIndex {
  std::string path;
  std::string source;
  uint64_t bytes = 0;
};
std::vector<StoredIndex> ListIndexes(const std::string& directory);

}  // namespace feedfs
