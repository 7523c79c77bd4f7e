// One FUSE mount, from mounting to unmounting.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/mount_table.h"
#include "dataset/dataset.h"
#include "fs/error_log.h"
#include "fs/ownership.h"
#include "fs/scratch/scratch.h"
#include "fs/stall_meter.h"

struct fuse_session;

namespace feedfs {

struct Filesystem;

class Session {
 public:
  // `options` are as for mount -o. Fails on one that is unknown; mounts nothing yet.
  static Result<std::unique_ptr<Session>> Create(const std::string& source_name,
                                                 const std::vector<std::string>& options,
                                                 const Ownership& ownership, bool writable);
  // Unmounts. Every read must have been answered by then, so the Fetcher is stopped first.
  ~Session();

  // One that is writable needs this before it is mounted.
  void UseScratch(std::unique_ptr<Scratch> scratch);
  // From here on SIGHUP, SIGINT and SIGTERM end Run. `dataset` has started, and must outlive the Session.
  Status Mount(const std::string& point, Dataset& dataset);
  // Serves until the mount is removed or a signal arrives. Calls `on_serving` at the kernel's first request.
  Status Run(std::function<void()> on_serving);

  // These may be called from any thread.
  ErrorLog::Summary errors() const;
  size_t open_reads() const;
  StallReport stalls() const;
  std::string scratch_directory() const;  // Empty if there is none.
  // Has the kernel look up the view `name` afresh.
  void ForgetView(const std::string& name) const;

 private:
  Session();

  const std::unique_ptr<Filesystem> fs_;
  std::unique_ptr<fuse_session, void (*)(fuse_session*)> session_;
  bool mounted_ = false;
  std::optional<MountEntry> mount_;
};

}  // namespace feedfs
