// Going to the background, in such a way that the command ends only once the mount serves or has failed.
#pragma once

#include <optional>
#include <string>

#include "base/file.h"

namespace feedfs {

class Background {
 public:
  // Forks, so it comes before any thread or database. It returns in the child, which keeps the terminal for
  // now and dies with the parent. The parent exits: with 0 after Detach, and otherwise as the child does.
  static Result<Background> Fork();

  // From now on the child survives its parent. For the thread that forked, since the setting is that
  // thread's.
  static void OutliveParent();
  // Leaves the terminal and the working directory, and lets the parent go. For any thread.
  void Detach();

 private:
  Fd ready_;
};

}  // namespace feedfs
