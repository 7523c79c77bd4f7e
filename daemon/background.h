// Going to the background, in such a way that the command goes on only once the mount serves or has failed.
#pragma once

#include <sys/types.h>

#include <vector>

#include "base/file.h"

namespace feedfs {

class Background {
 public:
  // Forks, so it comes before any thread or database. It returns in both processes. The child keeps the
  // terminal for now, and gets SIGTERM if the parent dies.
  static Result<Background> Fork();
  // 0 in the child.
  pid_t child() const { return child_; }

  // For the parent: 0 once the child has detached, or the status to exit with if it has ended instead.
  int AwaitChild() const;

  // From now on the child survives its parent. For the main thread, since the setting is that
  // thread's.
  static void OutliveParent();
  // Or else: the child ends on SIGHUP, which it gets if the parent dies, and no longer on SIGTERM, which a
  // scheduler sends to a job and its helpers alike.
  static void EndOnlyWithParent();
  // Leaves the terminal and the working directory, and lets the parent go on.
  void Detach();
  // For a process that the child has forked: its Detach is then nothing to the parent.
  void LeaveParentToChild() { ready_ = Fd(); }

 private:
  pid_t child_ = 0;
  Fd ready_;  // One end of a pipe.
  // The caller's descriptors. They stay open until Detach, since an argument may name one, as <(command)
  // does.
  std::vector<Fd> inherited_;
};

}  // namespace feedfs
