// What the sources of one process share, since a source is opened anew from its name at each step of a
// command.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "backends/local/local_walk.h"
#include "backends/net/header_hosts.h"
#include "backends/net/host_gates.h"
#include "backends/web/spool.h"
#include "base/file.h"
#include "base/mutex.h"

namespace feedfs {

// Thread-safe, once its public members are set.
class SourceContext {
 public:
  // A URL's login and query are not part of its name, which is stored and shown. They are kept here.
  void KeepFullUri(const std::string& name, const std::string& uri) {
    const Lock lock(mutex_);
    full_uris_[name] = uri;
  }
  // The URI that `name` was first given as; itself if that is not known.
  std::string FullUriOf(const std::string& name) {
    const Lock lock(mutex_);
    return full_uris_.contains(name) ? full_uris_.at(name) : name;
  }
  std::map<std::string, std::string> full_uris() {
    const Lock lock(mutex_);
    return full_uris_;
  }

  // Lists of URLs that a predecessor had open, by path. They stand in for those that have been deleted since.
  std::map<std::string, Fd> held_lists;
  std::vector<OwnDirectory> own_directories;
  HeaderHosts header_hosts;
  HostGates gates;
  Spool spool;

 private:
  Mutex mutex_;
  std::map<std::string, std::string> full_uris_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
