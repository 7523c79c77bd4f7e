#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <syslog.h>
#include <unistd.h>

#include <memory>

#include "base/mutex.h"
#include "base/path.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr size_t kLogFileSize = 1 << 20;
constexpr size_t kOldLogFiles = 1;

struct Log {
  Log() { logger->set_pattern("feedfs: %v"); }

  void Reopen() REQUIRES(mutex) {
    logger.reset();
    failed = true;
    // spdlog would make it and all its parents, though they may be on a disk that has gone.
    if (access(std::string(FolderOf(path)).c_str(), F_OK) != 0) return;
    try {
      logger = std::make_unique<spdlog::logger>(
          "", std::make_shared<spdlog::sinks::rotating_file_sink_st>(path, kLogFileSize, kOldLogFiles));
    } catch (const spdlog::spdlog_ex&) {
      return;
    }
    logger->set_pattern("%Y-%m-%d %H:%M:%S.%e %v");
    logger->set_error_handler([this](const std::string&) REQUIRES(mutex) { failed = true; });
    failed = false;
  }

  Mutex mutex;
  std::unique_ptr<spdlog::logger> logger GUARDED_BY(mutex) =
      std::make_unique<spdlog::logger>("", std::make_shared<spdlog::sinks::stderr_sink_st>());
  std::string path GUARDED_BY(mutex);  // Empty for stderr.
  bool failed GUARDED_BY(mutex) = false;
};

Log& TheLog() {
  static Log log;
  return log;
}

}  // namespace

void Logger::operator()(std::string_view message) const {
  const std::string line = std::string(level) + Printable(message);
  Log& log = TheLog();
  const Lock lock(log.mutex);
  if (!log.path.empty() && (log.failed || access(log.path.c_str(), F_OK) != 0)) log.Reopen();
  if (!log.failed) {
    log.logger->info(line);
    log.logger->flush();
  }
  if (log.failed) syslog(LOG_USER | LOG_WARNING, "%s", line.c_str());
}

void LogToFile(const std::string& path) {
  Log& log = TheLog();
  const Lock lock(log.mutex);
  log.path = path;
  log.Reopen();
}

}  // namespace feedfs
