// One FUSE mount, for as long as this process serves it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "dataset/dataset.h"
#include "fs/error_log.h"
#include "fs/ownership.h"
#include "fs/scratch/scratch.h"
#include "fs/stall_meter.h"

struct fuse_session;

namespace feedfs {

struct Filesystem;

// The item that holds /dev/fuse, and the mount's device number.
inline constexpr std::string_view kDeviceKey = "device";

class Session {
 public:
  // `options` are as for mount -o. Fails on one that is unknown; mounts nothing yet.
  static Result<std::unique_ptr<Session>> Create(const std::string& source_name,
                                                 const std::vector<std::string>& options,
                                                 const Ownership& ownership, bool writable,
                                                 Handover& handover);
  // Closes the device. Every read must have been answered by then, so the Fetcher is stopped first.
  ~Session();

  // One that is writable needs this before it is mounted.
  void UseScratch(std::unique_ptr<Scratch> scratch);
  // Or takes the device from a predecessor, or from a `point` that names one. From here on SIGHUP, SIGINT and
  // SIGTERM end Run. `dataset` has started, and must outlive the Session.
  Status Mount(const std::string& point, Dataset& dataset);
  // In the mount table. Empty if someone else has mounted it.
  const std::string& device_number() const { return device_number_; }
  int device() const;

  struct Hooks {
    std::string control_address;
    // Once requests are being answered, and all names lead to the current snapshot. On any thread.
    std::function<void()> on_serving;
    // Some times a second, and as soon as the supervisor says something. It returns whether to go on.
    std::function<bool(bool is_stuck)> on_pulse;
  };
  // Serves until the mount is removed, a signal arrives or a hook says so.
  Status Run(const Hooks& hooks);
  // After Run: leaves the mount, and the reads that wait, to a successor.
  void Release();

  // These may be called from any thread.
  ErrorLog::Summary errors() const;
  size_t open_reads() const;
  StallReport stalls() const;
  std::string scratch_directory() const;  // Empty if there is none.
  // Has the kernel look up the view `name` afresh.
  void ForgetView(const std::string& name) const;

 private:
  explicit Session(Handover& handover);

  Handover& handover_;
  const std::unique_ptr<Filesystem> fs_;
  std::unique_ptr<fuse_session, void (*)(fuse_session*)> session_;
  std::string fusermount_options_;
  std::string point_;
  std::string device_number_;
};

}  // namespace feedfs
