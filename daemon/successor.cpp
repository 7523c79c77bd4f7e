#include "daemon/successor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/lmdb.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "daemon/status_report.h"
#include "daemon/supervisor.h"
#include "dataset/refresh.h"
#include "dataset/sharing.h"

namespace feedfs {
namespace {

constexpr Duration kBetweenChecks = 250ms;

Status NoSupervisor() { return IoError("its supervisor has gone"); }

Json Describe(const Refresh& refresh) {
  const Catalog& catalog = refresh.dataset().catalog();
  const auto describe = [](const ViewChange& change) {
    return Json{{"files", change.files}, {"examples", change.examples}};
  };
  return {{"source", catalog.info().source},
          {"files", catalog.root().files},
          {"bytes", catalog.root().size},
          {"added", describe(refresh.changes().added)},
          {"removed", describe(refresh.changes().removed)},
          {"changed", describe(refresh.changes().changed)},
          {"relabelled", describe(refresh.changes().relabelled)},
          {"renumbered", refresh.changes().renumbered},
          {"views", refresh.views()}};
}

// Afterwards the items are up to date.
Result<Succession> AwaitTurn(Handover& handover) {
  handover.Tell("ready");
  const std::optional<std::string> line = handover.Hear(true);
  if (!line) return NoSupervisor();
  const std::vector<std::string_view> words = Split(*line, ' ');
  return Succession{ParseUnsigned(words.at(1)).value_or(0), ParseUnsigned(words.at(2)).value_or(0)};
}

// The files that settings come from may have gone. Readers then wait, as for credentials that have expired.
Status AwaitSettings(const DatasetConfig& config, Handover& handover, Duration timeout) {
  const auto check = [&]() -> Status {
    SourceSet sources;
    FEEDFS_TRY(
        OpenOrigins(KeptRoot::Inherit(handover).value().origins, config.source_options, sources).status());
    return OpenSharedStore(config).status();
  };
  const TimePoint end = Clock::now() + timeout;
  for (bool has_warned = false;; std::this_thread::sleep_for(kBetweenChecks)) {
    Status status = check();
    if (status.ok() || Clock::now() >= end || handover.supervisor().has_ended()) return status;
    if (!std::exchange(has_warned, true))
      LogWarning("readers wait until this is mended: " + status.message());
    handover.Tell("alive");
    handover.Hear(false);
  }
}

// Returns whether there is anything new to serve.
Result<bool> TakeSnapshotAgain(const DaemonOptions& options, Handover& handover, const Fd& askers_stderr) {
  const Fd own_stderr(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
  dup2(askers_stderr.get(), STDERR_FILENO);
  const Result<Refresh> refresh = Refresh::Prepare(options.dataset, handover);
  dup2(own_stderr.get(), STDERR_FILENO);
  FEEDFS_TRY(refresh.status());
  for (const Origin& origin : refresh->dataset().loaded().origins)
    FEEDFS_TRY(CheckPlaces(options, origin.address.name));
  handover.Tell("report " + DumpJson(Describe(*refresh)));
  if (!refresh->changes_anything()) return false;
  FEEDFS_TRY(AwaitTurn(handover).status());
  FEEDFS_TRY(refresh->Commit(handover));
  KeepLists(refresh->dataset(), handover);
  return true;
}

Status Succeed(Handover& handover, const ParseWords& parse, std::unique_ptr<Daemon>& daemon) try {
  const std::optional<std::string> purpose = handover.Hear(true);
  if (!purpose) return NoSupervisor();
  Fd askers_stderr = handover.TakeDescriptor();
  FEEDFS_ASSIGN(DaemonOptions options, InheritOptions(handover, parse));
  const bool is_asked_for = *purpose != "serve";
  if (is_asked_for) FEEDFS_TRY(AwaitSettings(options.dataset, handover, {}));
  if (*purpose == "refresh") {
    FEEDFS_ASSIGN(const bool has_news,
                  TakeSnapshotAgain(options, handover, std::exchange(askers_stderr, {})));
    if (!has_news) return {};
  }
  if (!options.log_file.empty()) LogToFile(options.log_file);
  if (!is_asked_for)
    FEEDFS_TRY(AwaitSettings(options.dataset, handover, options.dataset.source_options.retry_for));
  FEEDFS_ASSIGN(const Succession succession, AwaitTurn(handover));
  FEEDFS_ASSIGN(daemon, Daemon::Inherit(std::move(options), succession, handover));
  FEEDFS_TRY(daemon->Mount());
  (void)!chdir("/");
  const bool has_news = daemon->dataset().has_new_root();
  FEEDFS_TRY(daemon->Serve([&] {
    LogInfo("process {} of feedfs {} has taken over{}", getpid(), FEEDFS_VERSION,
            has_news ? ", with a new snapshot" : "");
  }));
  daemon.reset();
  return {};
} catch (const std::exception& error) {
  return IoError(error.what());
}

}  // namespace

void RunSuccessor(const ParseWords& parse) {
  prctl(PR_SET_NAME, "feedfs");
  (void)std::signal(SIGPIPE, SIG_IGN);
  fcntl(kSuccessorSocket, F_SETFD, FD_CLOEXEC);
  lmdb::ExitOnDamageWith(kDroppedIndex);
  Handover handover{Fd(kSuccessorSocket)};
  // After a failure it is not stopped, since that would fail the reads that the next process can serve.
  std::unique_ptr<Daemon> daemon;
  const Status status = Succeed(handover, parse, daemon);
  if (!status.ok()) handover.Close("failed " + Hex(status.message()));
  if (daemon && daemon->is_ending()) {
    LogError(status.message());
    daemon.reset();
  }
  _exit(status.ok() ? 0 : 1);
}

}  // namespace feedfs
