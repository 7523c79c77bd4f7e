#include "backends/net/header_hosts.h"

#include <algorithm>
#include "base/text.h"

namespace feedfs {

Status HeaderHosts::Name(std::string_view host) {
  const bool has_scheme = Has(host, "://");
  const std::optional<Url> url = Url::Parse(has_scheme ? std::string(host) : "https://" + std::string(host));
  if (!url) return InvalidError("a --header-host is malformed; write HOST or HOST:PORT");
  const Lock lock(mutex_);
  named_.push_back(has_scheme ? url->origin() : url->host);
  return {};
}

Status HeaderHosts::Claim(const Url& url, bool is_auxiliary) {
  const Lock lock(mutex_);
  if (!named_.empty() || (is_auxiliary && claimed_by_source_)) return {};
  if (claimed_.empty()) claimed_ = url.origin();
  if (claimed_ == url.origin()) {
    claimed_by_source_ |= !is_auxiliary;
    return {};
  }
  return InvalidError(
      "--header may hold a secret, and could be meant for {} or {}; name each host that is to get it "
      "with --header-host",
      claimed_, url.origin());
}

std::string HeaderHosts::claimed() const {
  const Lock lock(mutex_);
  return claimed_;
}

bool HeaderHosts::Includes(const Url& url) const {
  const Lock lock(mutex_);
  return claimed_ == url.origin() ||
         std::ranges::count(named_, url.host) + std::ranges::count(named_, url.origin()) > 0;
}

}  // namespace feedfs
