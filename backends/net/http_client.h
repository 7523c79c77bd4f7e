// Asynchronous HTTP requests over a pool of kept-alive connections. It queues nothing and retries nothing:
// callers decide how many requests are in flight.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/mutex.h"
#include "base/status.h"

namespace feedfs {

struct HttpRequest {
  std::string url;                   // Sent exactly as it stands. Redirects are not followed.
  std::vector<std::string> headers;  // "Name: value".
  std::string method = "GET";
  std::string body;
  uint64_t expected_size = 0;  // Only sizes the receive buffer.
  // A transfer that makes no progress for this long fails with kUnreachable. A Transport sets it if it is 0.
  Duration stall_timeout{};
  bool direct = false;  // Past any proxy.
};

struct HttpHead {
  std::string url;  // The request's, which may hold a secret.
  int status = 0;
  std::string lines;  // The header lines as they arrived.

  // The value of the header `name`, in any letter case.
  std::optional<std::string_view> Find(std::string_view name) const;
  // If not, only the connection's closing ends the body, and a body that is cut short looks whole.
  bool MarksItsEnd() const;
};

// Receives one response, on a network thread. No call may block.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;
  // Returning false from either ends the transfer, with kCancelled.
  virtual bool OnHead(const HttpHead& head) = 0;
  virtual bool OnBody(std::string_view bytes) = 0;
  // The last call, made exactly once. Ok means that a whole response arrived, whatever its status code.
  virtual void OnDone(const HttpHead& head, Status status) = 0;
  // Asked now and then. True ends the transfer, with kCancelled.
  virtual bool is_abandoned() const { return false; }
};

struct HttpOptions {
  std::string ca_bundle;  // Empty for the system's.
  std::string ca_directory;
  std::string proxy;  // Empty for the environment's.
};

class HttpLoop;

// Thread-safe.
class HttpClient {
 public:
  explicit HttpClient(HttpOptions options);
  ~HttpClient();

  // Starts as many of its threads as it can, unless it has. It must succeed before a Send.
  Status Start();
  // Returns at once. It calls `handler` only if the client has been stopped.
  void Send(HttpRequest request, std::unique_ptr<HttpHandler> handler);
  // Ends every transfer with kCancelled and waits for the handlers.
  void Stop();

 private:
  const HttpOptions options_;
  std::atomic<bool> started_ = false;
  Mutex mutex_;
  bool stopped_ GUARDED_BY(mutex_) = false;
  std::vector<std::unique_ptr<HttpLoop>> loops_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
