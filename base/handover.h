// What a mount's serving process leaves with its supervisor, for whichever process comes after it: items of
// bytes under a key, each with a descriptor if need be. A change is safe once the call has returned.
//
// The supervisor does not know what they mean, so it may be older than the processes that it starts.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/line_socket.h"
#include "base/mutex.h"

namespace feedfs {

struct HandoverItem {
  std::string bytes;
  Fd file;
};

// The items, as either end has them.
struct HandoverItems : std::map<std::string, HandoverItem, std::less<>> {
  // False if `line`, which has come from `socket`, is no change to them.
  bool Apply(std::string_view line, LineSocket& socket);
  // So that the other end has these and no others.
  bool SendTo(const LineSocket& socket) const;
};

// The serving process's end. Changes may come from any thread; the rest is for the main one.
class Handover {
 public:
  // With no supervisor, it keeps nothing.
  explicit Handover(Fd supervisor = {}) : supervisor_(std::move(supervisor)) {}

  static Handover& None();

  // A key has no spaces. The item keeps the descriptor that it had, unless it is given another.
  void Put(std::string_view key, std::string_view bytes, int descriptor = -1);
  void Erase(std::string_view key);
  // Has the supervisor keep the System V shared memory `id` in being.
  void Attach(int id);

  // Of what the predecessors have left. Null if there is no such item.
  HandoverItem* Inherited(std::string_view key);
  // Those whose keys are `prefix` and a number, by that. They are inherited no more.
  std::map<uint64_t, HandoverItem> TakeInherited(std::string_view prefix);

  // The rest of the conversation with the supervisor, which daemon/supervisor.h describes.
  void Tell(std::string line);
  // The next line that is not about items. None as from LineSocket::Receive.
  std::optional<std::string> Hear(bool wait);
  // That came with the line.
  Fd TakeDescriptor() { return supervisor_.TakeDescriptor(); }
  // Tells `last_line`, and then nothing more.
  void Close(std::string last_line);
  const LineSocket& supervisor() const { return supervisor_; }

 private:
  void Send(std::string line, int descriptor);

  LineSocket supervisor_;
  HandoverItems inherited_;
  Mutex sending_;
  bool closed_ GUARDED_BY(sending_) = false;
};

}  // namespace feedfs
