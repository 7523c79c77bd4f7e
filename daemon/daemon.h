// A mount's life in one process: Create, Start, Mount, Serve, Stop. launch.h runs that under a supervisor. In
// a successor, Inherit takes the place of the first two.
#pragma once

#include "cache/cache_directory.h"
#include "daemon/metrics_server.h"
#include "dataset/control_socket.h"
#include "dataset/dataset.h"
#include "fs/session.h"

namespace feedfs {

struct DaemonOptions {
  DatasetConfig dataset;
  std::string point;
  std::vector<std::string> mount_options;  // As for -o.
  bool foreground = false;
  bool allow_other = false;
  Ownership ownership;
  std::string scratch;
  std::string log_file;  // If empty: stderr in the foreground, and else a file in the cache directory.
  std::string metrics;   // The address to serve them on.
  ClusterNode node = ClusterNode::FromEnvironment();
  std::vector<std::string> words;  // The command line that all this is from. It may hold secrets.
  bool ends_with_supervisor = false;
};

// What the supervisor has seen of a process's predecessors.
struct Succession {
  uint64_t restarts = 0;  // That nobody asked for.
  uint64_t recent_crashes = 0;
};

// If `source` is a path, it must stay within reach, as must feedfs's own directories.
Status CheckPlaces(const DaemonOptions& options, const std::string& source);

// Its steps are for the main thread. Between Start and Stop, any thread may ask for its parts.
class Daemon {
 public:
  // Checks that the options fit together. It starts no thread and opens no database, so a fork may follow.
  static Result<std::unique_ptr<Daemon>> Create(DaemonOptions options);
  // `handover` must outlive it, here and in Start.
  static Result<std::unique_ptr<Daemon>> Inherit(DaemonOptions options, Succession succession,
                                                 Handover& handover);
  ~Daemon() { Stop(); }
  // Whether this user can mount on the point now. Mount asks again, but only after a listing.
  Status CheckMayMount() const;

  // Lists the sources, and readies the dataset for reading.
  Status Start(Handover& handover = Handover::None());
  Status Mount();
  // Until the mount is removed, or SIGHUP, SIGINT or SIGTERM arrives. If a successor takes over instead, the
  // process saves what has arrived and exits. Calls `on_serving` once requests are being answered.
  Status Serve(const std::function<void()>& on_serving);
  // Answers the reads that are waiting, saves what has arrived, and unmounts.
  void Stop();

  // Its paths are resolved.
  const DaemonOptions& options() const { return options_; }
  const std::vector<CacheDirectory>& cache_directories() const { return caches_; }
  Dataset& dataset() const { return *dataset_; }
  const Session& session() const { return *session_; }
  // Empty for stderr, and for none.
  const std::string& log_file() const { return log_file_; }
  std::string metrics_url() const { return metrics_socket_ ? metrics_socket_->url : ""; }
  WallTime mounted_at() const { return mounted_at_; }
  uint64_t restarts() const { return succession_ ? succession_->restarts : 0; }
  // 0 if it has gone.
  pid_t supervisor() const { return supervisor_; }
  // Whether Stop will unmount.
  bool is_ending() const { return is_ending_; }

 private:
  Daemon(DaemonOptions options, std::vector<CacheDirectory> caches, Recipe recipe)
      : options_(std::move(options)), caches_(std::move(caches)), recipe_(std::move(recipe)) {}
  Status CreateSession(Handover& handover);
  Status StartDataset();
  // Returns the one that this process answers on.
  Result<Fd> OpenControlSockets(ControlAddress& address);
  bool Pulse(bool is_stuck, bool& is_replaced);

  const DaemonOptions options_;
  const std::vector<CacheDirectory> caches_;
  const Recipe recipe_;
  Handover* handover_ = nullptr;
  std::optional<Succession> succession_;  // None in the first process.
  std::atomic<pid_t> supervisor_ = 0;
  bool is_ending_ = false;
  std::string log_file_;
  std::optional<MetricsSocket> metrics_socket_;
  std::unique_ptr<Dataset> dataset_;
  std::unique_ptr<Session> session_;
  WallTime mounted_at_ = 0;
};

}  // namespace feedfs
