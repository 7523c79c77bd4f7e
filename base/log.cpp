#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>
#include <mutex>

#include "base/text.h"

namespace feedfs {
namespace {

constexpr size_t kLogFileSize = 1 << 20;
constexpr size_t kOldLogFiles = 1;

struct Log {
  Log() { logger->set_pattern("feedfs: %v"); }

  std::mutex mutex;
  std::unique_ptr<spdlog::logger> logger =
      std::make_unique<spdlog::logger>("", std::make_shared<spdlog::sinks::stderr_sink_st>());
};

Log& TheLog() {
  static Log log;
  return log;
}

void Write(std::string_view level, std::string_view message) {
  Log& log = TheLog();
  const std::lock_guard lock(log.mutex);
  log.logger->info(std::string(level) + Printable(message));
  log.logger->flush();
}

}  // namespace

void LogInfo(std::string_view message) { Write("", message); }
void LogWarning(std::string_view message) { Write("warning: ", message); }
void LogError(std::string_view message) { Write("error: ", message); }

Status LogToFile(const std::string& path) {
  try {
    auto logger = std::make_unique<spdlog::logger>(
        "", std::make_shared<spdlog::sinks::rotating_file_sink_st>(path, kLogFileSize, kOldLogFiles));
    logger->set_pattern("%Y-%m-%d %H:%M:%S.%e %v");
    Log& log = TheLog();
    const std::lock_guard lock(log.mutex);
    log.logger = std::move(logger);
    return {};
  } catch (const spdlog::spdlog_ex& error) {
    return {Code::kIo, error.what()};
  }
}

}  // namespace feedfs
