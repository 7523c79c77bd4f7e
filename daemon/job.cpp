#include "daemon/job.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/text.h"
#include "daemon/lookahead_setup.h"
#include "daemon/signal_witness.h"
#include "dataset/running_mount.h"
#include "fs/mount_point.h"
#include "fs/mount_way.h"
#include "fs/own_namespace.h"

namespace feedfs {
namespace {

// As in a shell.
constexpr int kCannotExecute = 126;
constexpr int kNoSuchCommand = 127;
constexpr int kEndedBySignal = 128;

// Returns its exit status.
int SuperviseJob(const JobOptions& options, pid_t daemon) {
  sigset_t awaited;
  sigset_t before;
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM})
    sigaddset(&awaited, signal);
  sigprocmask(SIG_BLOCK, &awaited, &before);
  const pid_t self = getpid();
  SignalWitness witness;
  const pid_t job = fork();
  if (job == 0) {
    // Without the mount, it would take every file for missing.
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != self) _exit(1);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    BecomeJob(options);
  }
  if (job < 0) {
    LogError(ErrnoStatus(errno, "cannot start the job").message());
    return kCannotExecute;
  }
  int result = 0;
  for (bool told = false; waitpid(job, &result, WNOHANG) == 0;) {
    if (siginfo_t info{};
        !told && waitid(P_PID, daemon, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0) {
      kill(job, SIGTERM);
      told = true;
    }
    const int signal = sigwaitinfo(&awaited, nullptr);
    if (signal < 0 || signal == SIGCHLD) continue;
    // A signal to the group, such as Ctrl-C, has reached the job; a second would often force it to quit.
    if (!witness.AlsoGot(signal) || getpgid(job) != getpgrp()) kill(job, signal);
  }
  return WIFSIGNALED(result) ? kEndedBySignal + WTERMSIG(result) : WEXITSTATUS(result);
}

// Loaders often swallow them.
void WarnOfFailedReads(const std::string& point) {
  const Result<MountEntry> mount = FindMount(point);
  const Result<nlohmann::ordered_json> report = mount.ok() ? FetchReport(*mount) : mount.status();
  if (!report.ok() || report->at("errors").at("latest").empty()) return;
  const nlohmann::ordered_json& errors = report->at("errors");
  LogWarning("{} failed during the job; the latest: {}",
             FormatCount(errors.at("eio").get<uint64_t>() + errors.at("estale").get<uint64_t>(), "read"),
             errors.at("latest").back().get<std::string>());
}

int RunOnMount(const JobOptions& options, const std::string& point, pid_t daemon) {
  const int status = SuperviseJob(options, daemon);
  int result = 0;
  const bool ended_early = waitpid(daemon, &result, WNOHANG) == daemon;
  if (!ended_early) {
    WarnOfFailedReads(point);
    kill(daemon, SIGHUP);
    TEMP_FAILURE_RETRY(waitpid(daemon, &result, 0));
  }
  if (WIFSIGNALED(result) && FindMount(point).ok()) (void)Unmount(point, true);
  if (!ended_early) return status;
  LogError("the mount ended before the job did ({}), so the job may have missed files",
           WIFSIGNALED(result) ? strsignal(WTERMSIG(result))
           : result != 0       ? "its daemon failed, and its log tells why"
                               : "it was unmounted");
  return status != 0 ? status : 1;
}

// Returns whether it has.
Result<bool> EnterNamespaceIfNeeded(const std::string& point) {
  if (DescriptorNamedBy(point) || GetEnv("FEEDFS_NAMESPACE") == "0") return false;
  FEEDFS_ASSIGN(const MountWay way, MountWay::Find());
  if (way.kind != MountWay::kOwnNamespace) return false;
  FEEDFS_TRY(EnterOwnNamespace());
  LogInfo("only the job sees this mount, which is in a namespace of its own; 'feedfs doctor' says why");
  return true;
}

}  // namespace

void BecomeJob(const JobOptions& options) {
  OfferLookahead(options.mount.dataset.cache_dirs);
  umask(options.umask);
  (void)std::signal(SIGXFSZ, SIG_DFL);
  std::vector<char*> words;
  words.reserve(options.job.size() + 1);
  for (const std::string& word : options.job) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words[0], words.data());
  const int error = errno;
  LogError(ErrnoStatus(error, "cannot run " + options.job[0]).message() + "; check the command after --");
  _exit(error == ENOENT ? kNoSuchCommand : kCannotExecute);
}

Status RunJobOnMount(const JobOptions& options, const OnServing& on_serving) {
  const std::string point = ResolvePath(options.mount.point);
  FEEDFS_ASSIGN(const bool is_hidden, EnterNamespaceIfNeeded(options.mount.point));
  const bool made = access(point.c_str(), F_OK) != 0 && errno == ENOENT && MakeDirectories(point).ok();
  // Another job may have a hidden mount on it too, which removing the folder would end.
  const bool removes = made && !is_hidden;
  // It is left by a run that was killed with all its processes, as in a container that is now started again.
  if (const Result<MountEntry> left = FindMountAt(point, "run");
      left.ok() && Reach(*left).status().code() == Code::kStale)
    (void)Unmount(point, true);
  const pid_t self = getpid();
  Status status = LaunchDaemon(options.mount, on_serving, [&](const Background& daemon) {
    int code = daemon.AwaitChild();
    if (code == 0) code = RunOnMount(options, point, daemon.child());
    if (removes) rmdir(point.c_str());
    return code;
  });
  if (removes && getpid() == self) rmdir(point.c_str());
  return status;
}

}  // namespace feedfs
