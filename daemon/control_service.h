// What a daemon answers on its control socket. Arguments are in hexadecimal, and paths relative to the mount.
//
//   status        One line: the report that `feedfs status --json` prints.
//   warm PATH     A line of progress now and then, until one whose state is final. The fill ends if the asker
//                 goes away.
//   catalog PATH  One line: the daemon's descriptor of the catalog that holds PATH, and how to read from it.
//   forget NAME   One line, once the kernel has dropped what it knew of that view.
#pragma once

#include <string>

#include "cache/fetch/fetcher.h"
#include "cache/shared/shared_cache.h"
#include "dataset/control_socket.h"
#include "fs/session.h"

namespace feedfs {

struct ControlService {
  // May be called from any thread.
  void Handle(const std::string& request, const ControlConnection& connection) const;
  std::string Metrics() const;

  const Tree& tree;
  ViewResolver& views;
  const Session& session;
  Fetcher& fetcher;
  std::string mount_point;
  std::string cache_directory;
  std::string log_file;     // Empty for stderr.
  std::string metrics_url;  // Empty for none.
  uint64_t memory_budget = 0;
  const SharedCache* shared_cache = nullptr;
  ClusterNode node;
  WallTime mounted_at = WallNow();
};

}  // namespace feedfs
