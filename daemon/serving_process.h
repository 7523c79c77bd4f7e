// A serving process, as its supervisor sees it.
#pragma once

#include <csignal>
#include <memory>

#include "base/handover.h"
#include "dataset/control_socket.h"

namespace feedfs {

// The supervisor counts time in these, so that none passes while both are suspended.
inline constexpr Duration kSupervisorTick = 100ms;

struct ServingProcess {
  enum class Stage { kFirstStart, kPreparing, kReady, kTakingOver, kServing, kEnding };

  // It returns in both processes, each with its end of `link`. The child has `signals` blocked, and no `id`.
  static Result<ServingProcess> Fork(const sigset_t& signals);
  static Result<ServingProcess> Start(std::shared_ptr<const Fd> program, const std::string& point,
                                      const sigset_t& signals);

  // Whether it has been silent for too long. One that sleeps gets twice as long for each of `earlier_hangs`,
  // since it may be waiting for something that is only slow.
  bool IsHung(int earlier_hangs) const;
  // Tells the command that has asked for it, if any, of its success or of `failure`.
  void Answer(bool has_succeeded);

  pid_t id = 0;
  LineSocket link;
  std::shared_ptr<const Fd> program;
  Stage stage = Stage::kFirstStart;
  uint64_t changes_seen = 0;  // To the items, when it was last sent them.
  bool has_spoken = false;
  bool has_pulse = false;
  int silent_ticks = 0;
  std::optional<int> ticks_since_kill;
  bool is_asked_to_release = false;
  std::optional<ControlConnection> asker;
  std::string failure;
};

// How a process has ended, by its wait status, as in "was killed".
std::string DescribeEnd(int wait_status);

}  // namespace feedfs
