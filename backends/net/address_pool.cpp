#include "backends/net/address_pool.h"

#include <netdb.h>

#include <array>
#include <system_error>
#include <vector>

namespace feedfs {
namespace {

constexpr Duration kLookupInterval = 1s;
constexpr Duration kKeptFor = 1min;
// libcurl divides the time for connecting among the addresses that it is given.
constexpr size_t kMostOffered = 4;
// A list of URLs may name thousands, of which none needs many connections.
constexpr size_t kMostHosts = 256;

std::vector<std::string> AddressesOf(const std::string& name) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, &wanted, &found) != 0) return {};
  std::vector<std::string> addresses;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(each->ai_addr, each->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) ==
        0)
      addresses.push_back(each->ai_family == AF_INET6 ? "[" + std::string(text.data()) + "]" : text.data());
  }
  freeaddrinfo(found);
  return addresses;
}

bool IsVersion6(const std::string& address) { return address.starts_with('['); }

}  // namespace

std::string AddressPool::Next(const std::string& name) {
  const TimePoint now = Clock::now();
  const Lock lock(mutex_);
  if (hosts_.size() >= kMostHosts && !hosts_.contains(name)) {
    std::erase_if(hosts_, [&](const auto& item) { return now - item.second.used_at > kKeptFor; });
    if (hosts_.size() >= kMostHosts) return "";
  }
  Host& host = hosts_[name];
  // A host that is asked for once is not worth a second lookup.
  const bool is_busy = now - std::exchange(host.used_at, now) < kLookupInterval;
  try {
    if (is_busy && now >= host.next_lookup) {
      resolver_.Submit([this, name] { LookUp(name); });
      host.next_lookup = TimePoint::max();
    }
  } catch (const std::system_error&) {
    host.next_lookup = now + kKeptFor;
  }
  std::erase_if(host.seen, [&](const auto& item) { return now - item.second > kKeptFor; });

  // The machine may reach only one of the two kinds, so both are offered.
  std::string offered;
  std::array<size_t, 2> counts{};
  auto address = host.seen.upper_bound(host.latest);
  for (size_t i = 0; i < host.seen.size(); ++i, ++address) {
    if (address == host.seen.end()) address = host.seen.begin();
    if (i == 0) host.latest = address->first;
    if (++counts.at(IsVersion6(address->first) ? 1 : 0) <= kMostOffered)
      offered += (i == 0 ? "" : ",") + address->first;
  }
  return offered;
}

void AddressPool::LookUp(const std::string& name) {
  const std::vector<std::string> addresses = AddressesOf(name);
  const TimePoint now = Clock::now();
  const Lock lock(mutex_);
  Host& host = hosts_[name];
  host.next_lookup = now + kLookupInterval;
  for (const std::string& address : addresses) host.seen[address] = now;
}

void AddressPool::Forget(const std::string& name) {
  const Lock lock(mutex_);
  if (const auto found = hosts_.find(name); found != hosts_.end()) found->second.seen.clear();
}

}  // namespace feedfs
