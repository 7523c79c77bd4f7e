// Reads of files on web servers, whether or not those honour ranges.
#pragma once

#include <map>

#include "backends/net/locator.h"
#include "backends/web/web_client.h"
#include "backends/web/whole_reads.h"
#include "base/mutex.h"

namespace feedfs {

// Thread-safe.
class WebReads {
 public:
  explicit WebReads(WebClient& web) : web_(web), whole_(web.spool()) {}

  // As ByteSource's.
  void Read(const Url& url, const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink);
  void Stop();

 private:
  enum class Way {
    kRange,
    kSpool,  // The server ignores ranges.
    kSkip,   // And the spool has no room, so each read passes over all that comes before it.
  };
  class Switch;

  Way WayOf(const ObjectRef& object);
  void SetWay(const ObjectRef& object, Way way);

  WebClient& web_;
  Locator locator_{web_.transport()};
  Mutex mutex_;
  std::map<std::string, Way> ways_ GUARDED_BY(mutex_);  // By key, unless it is the first.
  WholeReads whole_;
};

}  // namespace feedfs
