// Remembers where a server sends those who ask for a file, since it may count each time that it is asked.
#pragma once

#include "backends/net/transport.h"

namespace feedfs {

// Thread-safe.
class Locator {
 public:
  using Located = std::function<void(const Result<std::string>& url)>;

  // It outlives `transport`'s requests.
  explicit Locator(Transport& transport) : transport_(transport) {}

  bool Knows(const std::string& key);
  // Sends `ask` as a HEAD, unless it knows or is asking already. `check` judges the answer.
  void Locate(const std::string& key, Request ask, std::function<Status(const HttpHead&)> check,
              Located done);
  // `http` is to a URL at another host that was located for `key`. Such URLs expire.
  Request ToCdn(const std::string& key, HttpRequest http);
  void Forget(const std::string& key, const std::string& url);

 private:
  struct Place {
    std::string url;  // Empty while the server is being asked.
    std::vector<Located> waiting;
  };

  void Finish(const std::string& key, const Result<std::string>& url);

  Transport& transport_;
  Mutex mutex_;
  std::map<std::string, Place> places_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
