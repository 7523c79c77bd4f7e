#include "daemon/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "base/limits.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "daemon/death_record.h"
#include "daemon/serving_process.h"
#include "fs/mount_point.h"
#include "fs/session.h"

namespace feedfs {
namespace {

using Stage = ServingProcess::Stage;

// A killed process runs no more, but a thread of it may be held in the kernel until its successor answers.
constexpr int kTicksToExit = 3;
constexpr int kTicksPerPulse = 4;  // At most, while it is well.

class Supervisor {
 public:
  Supervisor(const std::string& point, const std::function<void()>& on_serving);
  Result<Fd> Run();

 private:
  void Wait();
  void TakeSignals();
  void TakeRequest();
  void Listen(std::optional<ServingProcess>& child);
  void Hear(ServingProcess& child, const std::string& line);
  void Tick();
  void Advance();
  Result<ServingProcess> Start(std::shared_ptr<const Fd> program, const char* purpose, int stream = -1);
  std::shared_ptr<const Fd> CurrentProgram() const;
  void SendItems(ServingProcess& child);
  void Bury(int wait_status);
  void NoteDeath(Death kind, const std::string& what);
  void LetGo();
  [[noreturn]] void Exit(int code);
  void Log(const Logger& level, const std::string& text) const;

  const std::string& point_;
  const std::function<void()>& on_serving_;
  std::string installed_ = OwnProgram();
  std::shared_ptr<const Fd> program_;  // The last that has served. An upgrade does not change it.
  sigset_t signals_before_{};
  Fd signals_;

  HandoverItems items_;
  uint64_t changes_ = 0;
  std::optional<ServingProcess> server_;
  std::optional<ServingProcess> candidate_;  // It prepares to take over, for a command.
  bool has_served_ = false;
  bool has_started_again_ = false;
  int ending_signal_ = 0;
  std::string device_to_unmount_;
  DeathRecord deaths_;
  int restarts_ = 0;
  int untold_crashes_ = 0;  // Only the process that follows a crash hears of them.
  bool tries_installed_ = false;
  TimePoint next_tick_;
  TimePoint next_start_;
};

std::shared_ptr<const Fd> OpenProgram(const std::string& path) {
  return std::make_shared<const Fd>(open(path.c_str(), O_PATH | O_CLOEXEC));
}

std::string PlaceOf(const Fd& program) {
  std::error_code ignored;
  return std::filesystem::read_symlink(program.ProcPath(), ignored);
}

Supervisor::Supervisor(const std::string& point, const std::function<void()>& on_serving)
    : point_(point), on_serving_(on_serving), program_(OpenProgram("/proc/self/exe")) {
  sigset_t taken;
  sigemptyset(&taken);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGTERM}) sigaddset(&taken, signal);
  sigprocmask(SIG_BLOCK, &taken, &signals_before_);
  signals_ = Fd(signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK));
  RaiseDescriptorLimit();
}

Result<Fd> Supervisor::Run() {
  for (const pid_t self = getpid();; Wait()) {
    if (server_ || has_served_) continue;
    FEEDFS_ASSIGN(server_, ServingProcess::Fork(signals_before_));
    if (server_->id != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != self) _exit(1);
    return Fd(fcntl(server_->link.socket().get(), F_DUPFD_CLOEXEC, 0));
  }
}

void Supervisor::Wait() {
  const auto link_of = [](const std::optional<ServingProcess>& child) {
    return child && !child->link.has_ended() ? child->link.socket().get() : -1;
  };
  const auto requests = items_.find(kRequestsKey);
  std::array<pollfd, 5> events = {
      {{requests != items_.end() && has_served_ ? requests->second.file.get() : -1, POLLIN, 0},
       {candidate_ && candidate_->asker ? candidate_->asker->socket().get() : -1, POLLRDHUP, 0},
       {signals_.get(), POLLIN, 0},
       {link_of(server_), POLLIN, 0},
       {link_of(candidate_), POLLIN, 0}}};
  poll(events.data(), events.size(), kSupervisorTick / 1ms);
  // The command was interrupted.
  if (events[1].revents != 0 && candidate_) {
    candidate_->asker.reset();
    if (candidate_->stage == Stage::kPreparing) kill(std::exchange(candidate_, {})->id, SIGKILL);
  }
  if (events[0].revents != 0) TakeRequest();
  Listen(server_);
  Listen(candidate_);
  TakeSignals();
  if (Clock::now() >= next_tick_) Tick();
  if (has_served_) Advance();
}

void Supervisor::TakeSignals() {
  for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) > 0;) {
    const auto signal = static_cast<int>(info.ssi_signo);
    struct sigaction handling {};
    sigaction(signal, nullptr, &handling);
    if (signal == SIGCHLD || handling.sa_handler == SIG_IGN) continue;
    ending_signal_ = signal;
    if (!server_) Exit(0);
    kill(server_->id, signal);
  }
  int result = 0;
  for (pid_t id = 0; (id = waitpid(-1, &result, WNOHANG)) > 0;) {
    if (server_ && id == server_->id) Bury(result);
    if (!candidate_ || id != candidate_->id) continue;
    Listen(candidate_);
    if (candidate_->failure.empty()) candidate_->failure = "the new process " + DescribeEnd(result);
    // One that finds nothing to do leaves the mount to the process that has it.
    candidate_->Answer(result == 0 && candidate_->has_spoken);
    candidate_.reset();
  }
}

void Supervisor::TakeRequest() {
  std::optional<ControlConnection> asker = ControlConnection::Accept(items_.find(kRequestsKey)->second.file);
  const std::optional<std::string> line = asker ? asker->Receive() : std::nullopt;
  if (!line) return;
  const auto [verb, path] = SplitAt(*line, ' ');
  Result<ServingProcess> child =
      candidate_ || (server_ && server_->asker)
          ? InvalidError("another refresh or restart is under way; wait for that")
      : verb == "refresh" ? Start(CurrentProgram(), "refresh", asker->TakeDescriptor().get())
      : verb == "restart" ? Start(OpenProgram(FromHex(path)), "restart")
                          : InvalidError("its supervisor is of an earlier version of feedfs; mount again");
  if (!child.ok()) return void(asker->Send("failed " + Hex(child.status().message())));
  candidate_ = *std::move(child);
  candidate_->asker = std::move(asker);
  ++changes_;  // Preparing uses up items, so it is sent them again.
}

void Supervisor::Listen(std::optional<ServingProcess>& child) {
  while (child) {
    const std::optional<std::string> line = child->link.Receive(false);
    if (!line) return;
    child->has_spoken = true;
    if (&child == &server_ && *line == "released") return child.reset();
    if (&child == &server_ && items_.Apply(*line, child->link)) {
      ++changes_;
    } else {
      Hear(*child, *line);
    }
  }
}

void Supervisor::Hear(ServingProcess& child, const std::string& line) {
  if (line == "alive") {
    child.has_pulse = true;
    child.silent_ticks = 0;
  } else if (line == "ready") {
    child.stage = Stage::kReady;
  } else if (line == "serving") {
    child.stage = Stage::kServing;
    child.silent_ticks = 0;
    child.Answer(true);
    if (child.program && child.program != program_) {
      program_ = child.program;
      installed_ = PlaceOf(*program_);
    }
    if (!std::exchange(has_served_, true)) on_serving_();
  } else if (line == "ending") {
    child.stage = Stage::kEnding;
    LetGo();
    shutdown(child.link.socket().get(), SHUT_WR);
  } else if (line.starts_with("failed ")) {
    child.failure = FromHex(SplitAt(line, ' ').second);
  } else if (line.starts_with("report ") && child.asker) {
    child.asker->Send(line);
  }
}

void Supervisor::Tick() {
  next_tick_ = Clock::now() + kSupervisorTick;
  if (!server_) return;
  if (++server_->silent_ticks <= kTicksPerPulse && server_->stage == Stage::kServing)
    deaths_.NoteService(kSupervisorTick);
  if (server_->ticks_since_kill) {
    if (++*server_->ticks_since_kill >= kTicksToExit) Bury(SIGKILL);
  } else if (server_->IsHung(deaths_.faults())) {
    // To be stopped is no fault of its own, nor is a slow request as it makes way.
    const bool is_stopped = ProcessState(server_->id) == 'T';
    if (!is_stopped && !server_->is_asked_to_release) server_->failure = "it hung";
    kill(server_->id, SIGKILL);
    server_->ticks_since_kill = 0;
  }
}

void Supervisor::Advance() {
  const bool has_candidate = candidate_ && candidate_->stage == Stage::kReady;
  if (!server_ && ending_signal_ != 0) Exit(0);
  if (!server_ && has_candidate) {
    server_ = std::exchange(candidate_, {});
  } else if (!server_ && Clock::now() >= next_start_) {
    Result<ServingProcess> child =
        Start(tries_installed_ ? OpenProgram(installed_) : CurrentProgram(), "serve");
    if (!child.ok()) return NoteDeath(Death::kFault, child.status().message());
    server_ = *std::move(child);
  }
  if (!server_) return;
  if (server_->stage == Stage::kReady) {
    if (server_->changes_seen != changes_) SendItems(*server_);
    server_->link.Send(fmt::format("go {} {}", restarts_, std::exchange(untold_crashes_, 0)));
    server_->stage = Stage::kTakingOver;
  } else if (server_->stage == Stage::kServing && has_candidate &&
             !std::exchange(server_->is_asked_to_release, true)) {
    server_->link.Send("release");
  }
}

Result<ServingProcess> Supervisor::Start(std::shared_ptr<const Fd> program, const char* purpose, int stream) {
  FEEDFS_ASSIGN(ServingProcess child, ServingProcess::Start(std::move(program), point_, signals_before_));
  SendItems(child);
  child.link.Send(purpose, stream);
  return child;
}

// One that has been moved aside would look for its libraries there.
std::shared_ptr<const Fd> Supervisor::CurrentProgram() const {
  return FolderOf(PlaceOf(*program_)) == FolderOf(installed_) ? program_ : OpenProgram(installed_);
}

void Supervisor::SendItems(ServingProcess& child) {
  child.changes_seen = changes_;
  if (!items_.SendTo(child.link) && errno == EAGAIN) kill(child.id, SIGKILL);
}

void Supervisor::Bury(int wait_status) {
  Listen(server_);
  if (!server_) return;
  ServingProcess dead = *std::exchange(server_, {});
  const bool has_exited = WIFEXITED(wait_status);
  const bool dropped_index = has_exited && WEXITSTATUS(wait_status) == kDroppedIndex;
  // It has unmounted, and another mount may have the point and the number by now.
  if (dead.stage == Stage::kEnding && wait_status == 0) device_to_unmount_.clear();
  if (has_served_ && (dead.stage == Stage::kEnding || ending_signal_ != 0))
    Exit(has_exited && !dropped_index ? WEXITSTATUS(wait_status) : 0);
  if (!has_served_) {
    LetGo();
    if (dropped_index && device_to_unmount_.empty() && !std::exchange(has_started_again_, true)) return;
    if (!has_exited && ending_signal_ == 0)
      LogError("the daemon {} while starting", DescribeEnd(wait_status));
    Exit(has_exited && !dropped_index ? WEXITSTATUS(wait_status)
         : ending_signal_ != 0        ? 128 + ending_signal_
                                      : 1);
  }
  const bool was_killed = dead.failure.empty() && !has_exited && WTERMSIG(wait_status) == SIGKILL;
  const bool has_crashed = !has_exited && WTERMSIG(wait_status) != SIGKILL;
  const Death kind = was_killed || dropped_index ? Death::kKill : has_crashed ? Death::kCrash : Death::kFault;
  if (dead.failure.empty() && dead.ticks_since_kill) dead.failure = "it did not answer";
  dead.failure = fmt::format("the serving process {} {}{}{}", dead.id, DescribeEnd(wait_status),
                             dead.failure.empty() ? "" : ": ", dead.failure);
  dead.Answer(false);
  // An upgrade may have taken away libraries that the program needs.
  tries_installed_ = kind != Death::kKill && !dead.has_spoken && dead.program == program_;
  NoteDeath(kind, dead.failure);
}

void Supervisor::NoteDeath(Death kind, const std::string& what) {
  ++restarts_;
  deaths_.Add(kind);
  untold_crashes_ = kind == Death::kCrash ? deaths_.crashes() : 0;
  next_start_ = Clock::now() + (kind != Death::kKill ? deaths_.pause() : Duration());
  if (!deaths_.is_hopeless()) return Log(LogWarning, what + "; starting another");
  Log(LogError, fmt::format("{}. It keeps dying, so {} is unmounted; if memory is short, mount again with a "
                            "lower --memory, and otherwise report this log",
                            what, point_));
  Exit(1);
}

// The connection ends when the last holder of the device has closed it.
void Supervisor::LetGo() {
  const auto device = items_.find(kDeviceKey);
  if (device != items_.end() && IsStillMounted(point_, device->second.bytes, device->second.file.get()))
    device_to_unmount_ = device->second.bytes;
  items_.clear();
}

void Supervisor::Exit(int code) {
  LetGo();
  if (const std::optional<MountEntry> there = MountHolding(point_);
      there && there->device == device_to_unmount_)
    (void)Unmount(point_, true);
  if (candidate_) kill(candidate_->id, SIGKILL);
  _exit(code);
}

// The serving process may have rotated the file.
void Supervisor::Log(const Logger& level, const std::string& text) const {
  if (const auto path = items_.find(kLogKey); path != items_.end() && !path->second.bytes.empty())
    LogToFile(path->second.bytes);
  level(text);
}

}  // namespace

Result<Fd> Supervise(const std::string& point, const std::function<void()>& on_serving) {
  return Supervisor(point, on_serving).Run();
}

}  // namespace feedfs
