// Which web servers get the headers that may be secrets.
//
// They are the hosts that the user has named. Otherwise it is the one host of the command's sources or, if no
// source is on the web, of its tables. Each source makes its claim when it is opened, before any request.
#pragma once

#include <string>
#include <vector>

#include "backends/net/url.h"
#include "base/mutex.h"

namespace feedfs {

// Thread-safe.
class HeaderHosts {
 public:
  // HOST, HOST:PORT or a URL.
  Status Name(std::string_view host);
  // Fails if it is unclear whether the headers are meant for `url` or for an earlier one.
  Status Claim(const Url& url, bool is_auxiliary);
  bool Includes(const Url& url) const;
  // Empty if there has been no claim.
  std::string claimed() const;

 private:
  mutable Mutex mutex_;
  std::vector<std::string> named_ GUARDED_BY(mutex_);  // Hosts, and origins.
  std::string claimed_ GUARDED_BY(mutex_);             // An origin.
  bool claimed_by_source_ GUARDED_BY(mutex_) = false;
};

}  // namespace feedfs
