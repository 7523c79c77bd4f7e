#include "base/handover.h"

#include <sys/shm.h>

#include <algorithm>

#include "base/text.h"

namespace feedfs {
namespace {

std::string LineToPut(std::string_view key, std::string_view bytes, int descriptor) {
  return fmt::format("{} {} {}", descriptor < 0 ? "put" : "hold", key, Hex(bytes));
}

}  // namespace

bool HandoverItems::Apply(std::string_view line, LineSocket& socket) {
  const auto [verb, rest] = SplitAt(line, ' ');
  const auto [key, bytes] = SplitAt(rest, ' ');
  if (verb == "put" || verb == "hold") {
    HandoverItem& item = (*this)[std::string(key)];
    item.bytes = FromHex(bytes);
    if (verb == "hold") item.file = socket.TakeDescriptor();
  } else if (verb == "erase") {
    erase(std::string(key));
  } else if (verb == "clear") {
    clear();
  } else if (verb == "attach") {
    shmat(static_cast<int>(ParseUnsigned(key).value_or(0)), nullptr, SHM_RDONLY);
  } else {
    return false;
  }
  return true;
}

bool HandoverItems::SendTo(const LineSocket& socket) const {
  return socket.Send("clear") && std::ranges::all_of(*this, [&](const auto& each) {
           const auto& [key, item] = each;
           return socket.Send(LineToPut(key, item.bytes, item.file.get()), item.file.get());
         });
}

Handover& Handover::None() {
  static Handover none;
  return none;
}

void Handover::Send(std::string line, int descriptor) {
  const Lock lock(sending_);
  if (!closed_) closed_ = !supervisor_.Send(std::move(line), descriptor);
}

void Handover::Put(std::string_view key, std::string_view bytes, int descriptor) {
  Send(LineToPut(key, bytes, descriptor), descriptor);
}
void Handover::Erase(std::string_view key) { Tell(fmt::format("erase {}", key)); }
void Handover::Attach(int id) { Tell(fmt::format("attach {}", id)); }
void Handover::Tell(std::string line) { Send(std::move(line), -1); }

void Handover::Close(std::string last_line) {
  const Lock lock(sending_);
  if (!std::exchange(closed_, true)) supervisor_.Send(std::move(last_line));
}

std::optional<std::string> Handover::Hear(bool wait) {
  while (true) {
    std::optional<std::string> line = supervisor_.Receive(wait);
    if (!line || !inherited_.Apply(*line, supervisor_)) return line;
  }
}

HandoverItem* Handover::Inherited(std::string_view key) {
  const auto found = inherited_.find(key);
  return found == inherited_.end() ? nullptr : &found->second;
}

std::map<uint64_t, HandoverItem> Handover::TakeInherited(std::string_view prefix) {
  std::map<uint64_t, HandoverItem> taken;
  for (auto next = inherited_.lower_bound(prefix);
       next != inherited_.end() && next->first.starts_with(prefix);) {
    taken[ParseUnsigned(next->first.substr(prefix.size())).value_or(0)] = std::move(next->second);
    next = inherited_.erase(next);
  }
  return taken;
}

}  // namespace feedfs
