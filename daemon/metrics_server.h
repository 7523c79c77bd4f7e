// Answers GET /metrics, on a thread of its own.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/file.h"

struct MHD_Daemon;

namespace feedfs {

struct MetricsSocket {
  // `address` is PORT, for loopback; HOST:PORT; or :PORT, for every interface.
  static Result<MetricsSocket> Listen(const std::string& address);

  Fd socket;
  std::string url;
};

class MetricsServer {
 public:
  using Producer = std::function<std::string()>;

  static Result<std::unique_ptr<MetricsServer>> Start(const MetricsSocket& listener, Producer produce);
  // Waits for the request that is being answered.
  ~MetricsServer();

 private:
  explicit MetricsServer(Producer produce) : produce_(std::move(produce)) {}

  Producer produce_;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace feedfs
