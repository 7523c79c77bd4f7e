// One mount's life: Create, Start, Mount, Serve, Stop. launch.h runs that in a process of its own.
#pragma once

#include "cache/cache_directory.h"
#include "daemon/metrics_server.h"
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
};

// Its steps are for the main thread. Between Start and Stop, any thread may ask for its parts.
class Daemon {
 public:
  // Checks that the options fit together. It starts no thread and opens no database, so a fork may follow.
  static Result<std::unique_ptr<Daemon>> Create(DaemonOptions options);
  ~Daemon() { Stop(); }
  // Whether this user can mount on the point now. Mount asks again, but only after a listing.
  Status CheckMayMount() const;

  // Lists the sources, and readies the dataset for reading.
  Status Start();
  Status Mount();
  // Until the mount is removed, or SIGHUP, SIGINT or SIGTERM arrives. Calls `on_serving` at the kernel's
  // first request.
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

 private:
  Daemon(DaemonOptions options, std::vector<CacheDirectory> caches, Recipe recipe)
      : options_(std::move(options)), caches_(std::move(caches)), recipe_(std::move(recipe)) {}
  Status CheckPlaces(const std::string& source) const;

  const DaemonOptions options_;
  const std::vector<CacheDirectory> caches_;
  const Recipe recipe_;
  std::string log_file_;
  std::optional<MetricsSocket> metrics_socket_;
  std::unique_ptr<Dataset> dataset_;
  std::unique_ptr<Session> session_;
  WallTime mounted_at_ = 0;
};

}  // namespace feedfs
