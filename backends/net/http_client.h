// Asynchronous HTTP requests over kept-alive connections. It queues nothing and retries nothing: callers
// decide how many requests are in flight.
#pragma once

#include <atomic>
#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/net/address_pool.h"
#include "base/clock.h"
#include "base/mutex.h"
#include "base/status.h"

namespace feedfs {

struct HttpOptions {
  // The one copy of those that are equal, which lasts for good. Requests that share it share connections.
  const HttpOptions* Interned() const;
  auto operator<=>(const HttpOptions&) const = default;

  std::string ca_bundle;  // Empty for the system's.
  std::string ca_directory;
  std::string proxy;  // Empty for the environment's.
  // Interned sets these, from both.
  bool has_proxy = false;
  bool has_tls_proxy = false;
};

struct HttpRequest {
  // `start` is a name in lower case and its colon.
  bool HasHeader(std::string_view start) const;

  std::string url;                   // Sent exactly as it stands. Redirects are not followed.
  std::vector<std::string> headers;  // "Name: value".
  std::string method = "GET";
  std::string body;
  uint64_t expected_size = 0;  // Only sizes the receive buffer.
  // A transfer that makes no progress for this long fails with kUnreachable. A Transport sets it if it is 0.
  Duration stall_timeout{};
  bool direct = false;  // Past any proxy.
  // A Transport sets these.
  const HttpOptions* options = nullptr;  // Interned.
  bool is_for_store = false;             // One of many to an object store, with only feedfs's own headers.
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

class HttpLoop;

// The network threads, which all sources share. They are started as the load grows, up to one a core, since
// TLS runs on them. Thread-safe.
class HttpClient {
 public:
  // The process has one for as long as anyone holds it. Its requests must have ended before it does.
  static std::shared_ptr<HttpClient> Shared();
  HttpClient();
  ~HttpClient();

  // Starts the first thread, unless there is one. It must succeed before a Send.
  Status Start();
  // Returns at once, without calling `handler`.
  void Send(HttpRequest request, std::unique_ptr<HttpHandler> handler);
  // Has every handler asked at once whether it is abandoned.
  void EndAbandoned();

 private:
  Status AddLoop(size_t number);
  HttpLoop& ChooseLoop();

  AddressPool addresses_;
  Mutex growing_;
  std::vector<std::unique_ptr<HttpLoop>> loops_;  // The first `started_` are set, and then constant.
  std::atomic<size_t> started_ = 0;
  std::atomic<TimePoint> no_more_until_ = TimePoint();
};

}  // namespace feedfs
