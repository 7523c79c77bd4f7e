#include "daemon/launch.h"

#include <unistd.h>

#include <csignal>

#include "base/abstract_socket.h"
#include "base/lmdb.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/supervisor.h"

namespace feedfs {
namespace {

// For a unit of Type=notify.
void TellSystemdReady() {
  constexpr std::string_view kReady = "READY=1";
  const std::string name = GetEnv("NOTIFY_SOCKET");
  if (name.empty()) return;
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const size_t size = offsetof(sockaddr_un, sun_path) + name.copy(address.sun_path, sizeof address.sun_path);
  if (name[0] == '@') address.sun_path[0] = '\0';
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sendto(socket.get(), kReady.data(), kReady.size(), MSG_NOSIGNAL, reinterpret_cast<sockaddr*>(&address),
         size);
}

}  // namespace

Status LaunchDaemon(DaemonOptions options, const OnServing& on_serving,
                    const std::function<int(const Background& child)>& run_job) try {
  options.ends_with_supervisor = options.foreground || run_job;
  std::optional<Background> background;
  std::optional<Handover> handover;
  FEEDFS_ASSIGN(const std::unique_ptr<Daemon> daemon, Daemon::Create(options));
  FEEDFS_TRY(daemon->CheckMayMount());
  if (!options.foreground) {
    FEEDFS_ASSIGN(background, Background::Fork());
    if (background->child() != 0) _exit(run_job ? run_job(*background) : background->AwaitChild());
    if (run_job) dup2(STDERR_FILENO, STDOUT_FILENO);
  }
  (void)std::signal(SIGPIPE, SIG_IGN);
  // A signal that nohup has had ignored would stay so.
  if (run_job) (void)std::signal(SIGHUP, SIG_DFL);
  FEEDFS_ASSIGN(Fd supervisor, Supervise(daemon->options().point, [&] {
                  if (!background) return TellSystemdReady();
                  run_job ? Background::EndOnlyWithParent() : Background::OutliveParent();
                  background->Detach();
                }));

  if (background) background->LeaveParentToChild();
  lmdb::ExitOnDamageWith(kDroppedIndex);
  FEEDFS_TRY(daemon->Start(handover.emplace(std::move(supervisor))));
  FEEDFS_TRY(daemon->Mount());
  Background::OutliveParent();
  if (run_job) (void)std::signal(SIGTERM, SIG_IGN);
  return daemon->Serve([&] {
    on_serving(*daemon);
    if (!daemon->log_file().empty()) {
      LogToFile(daemon->log_file());
      LogInfo("serving {} on {}", daemon->dataset().catalog().info().source, daemon->options().point);
    }
    if (background) background->Detach();
  });
} catch (const std::system_error& error) {
  return IoError(error.what());
}

}  // namespace feedfs
