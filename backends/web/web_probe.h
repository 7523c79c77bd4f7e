// Finds the size and the version of a file on a web server. It asks for the first byte, since HEAD may be
// refused and proves nothing about ranges.
#pragma once

#include <set>

#include "backends/web/web_client.h"
#include "base/mutex.h"

namespace feedfs {

struct Probed {
  uint64_t size = 0;
  std::string version;
  int64_t modified = 0;
  std::string name;                   // From Content-Disposition, or empty.
  bool is_folder = false;             // Then nothing else is set.
  std::shared_ptr<Spool::Copy> copy;  // If it had to be downloaded.
};

// Thread-safe.
class Prober {
 public:
  explicit Prober(WebClient& web) : web_(web) {}

  // Makes one attempt, and blocks.
  Result<Probed> Probe(const Url& url);

 private:
  struct Answer;
  class Receiver;
  enum class Ask { kFirstByte, kHead, kWhole, kCopy };

  Result<Answer> Fetch(const Url& url, Ask ask);
  Result<Answer> FetchCheaply(const Url& url);

  WebClient& web_;
  std::atomic<bool> times_follow_clock_ = false;
  Mutex mutex_;
  std::set<std::string> rangeless_ GUARDED_BY(mutex_);  // Origins that have answered a range with the whole.
};

}  // namespace feedfs
