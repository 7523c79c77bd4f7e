#include "backends/net/host_gates.h"

#include <algorithm>

namespace feedfs {

void HostGates::Enter(const std::string& origin, int limit, Waiter waiter) {
  Lock lock(mutex_);
  Gate& gate = gates_[origin];
  gate.limit = limit;
  if (gate.inside >= limit) return gate.waiters.push_back(std::move(waiter));
  ++gate.inside;
  lock.unlock();
  waiter.go();
}

void HostGates::Leave(const std::string& origin) {
  Lock lock(mutex_);
  Gate& gate = gates_[origin];
  if (--gate.inside >= gate.limit || gate.waiters.empty()) return;
  auto next = std::ranges::find_if(gate.waiters, [](const Waiter& waiter) { return waiter.is_urgent(); });
  if (next == gate.waiters.end()) next = gate.waiters.begin();
  const Waiter waiter = std::move(*next);
  gate.waiters.erase(next);
  ++gate.inside;
  lock.unlock();
  waiter.go();
}

void HostGates::Release(const void* owner) {
  std::list<Waiter> released;
  Lock lock(mutex_);
  for (auto& [origin, gate] : gates_) {
    for (auto next = gate.waiters.begin(); next != gate.waiters.end();) {
      const auto waiter = next++;
      if (waiter->owner != owner) continue;
      released.splice(released.end(), gate.waiters, waiter);
      ++gate.inside;
    }
  }
  lock.unlock();
  for (const Waiter& waiter : released) waiter.go();
}

void HostGates::Pause(const std::string& origin, Duration pause) {
  const Lock lock(mutex_);
  TimePoint& until = gates_[origin].paused_until;
  until = std::max(until, Clock::now() + pause);
}

Duration HostGates::PauseLeft(const std::string& origin) {
  const Lock lock(mutex_);
  return std::max(Duration::zero(), gates_[origin].paused_until - Clock::now());
}

}  // namespace feedfs
