#include "fs/error_log.h"

#include <cerrno>

#include "base/log.h"

namespace feedfs {

int ErrorLog::Report(const std::string& path, const Status& failure) {
  constexpr size_t kKept = 5;
  const bool stale = failure.code() == Code::kStale;
  std::string line = fmt::format("{} on {}: {}", stale ? "ESTALE" : "EIO", path, failure.message());
  LogError(line);
  const Lock lock(mutex_);
  ++(stale ? summary_.stale : summary_.io);
  std::erase(summary_.latest, line);
  summary_.latest.push_back(std::move(line));
  if (summary_.latest.size() > kKept) summary_.latest.pop_front();
  return stale ? ESTALE : EIO;
}

ErrorLog::Summary ErrorLog::summary() const {
  const Lock lock(mutex_);
  return summary_;
}

}  // namespace feedfs
