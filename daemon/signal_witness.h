// Tells a signal that was sent to the whole process group from one that was sent to this process.
//
// Nothing in a signal says which it is. So an idle child stays in the group with the same signals blocked,
// and /proc shows whether it has one pending too.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace feedfs {

class SignalWitness {
 public:
  // The signals must be blocked by now.
  SignalWitness() { Start(); }
  SignalWitness(const SignalWitness&) = delete;
  ~SignalWitness() { End(child_); }

  // For a signal that this process has just taken.
  bool AlsoGot(int signal);

 private:
  void Start();
  static void End(pid_t child);

  pid_t child_ = -1;
  uint64_t seen_ = 0;  // By earlier children, and not yet asked about.
};

}  // namespace feedfs
