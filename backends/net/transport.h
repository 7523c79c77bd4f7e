// How every store is spoken to: one attempt at a request, with its redirects, and its refusal turned into a
// Status. Retrying is the caller's.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backends/net/host_gates.h"
#include "backends/net/http_client.h"
#include "backends/net/url.h"
#include "backends/source.h"
#include "base/mutex.h"
#include "base/thread_pool.h"
#include "base/units.h"

namespace feedfs {

struct Request {
  enum class Redirects {
    kRefuse,
    kWithinOrigin,  // One that leads elsewhere counts as a success.
    kFollow,
  };

  HttpRequest http;
  // They go to the origin of the URL, and never to another that it redirects to.
  std::vector<std::string> private_headers;
  Redirects redirects = Redirects::kRefuse;
  // If not 0, the most requests at once to a host that is no object store. Its Retry-After is obeyed.
  int connections = 0;
  // Turns any reply but a success into an error.
  std::function<Status(const HttpHead& head, const std::string& body)> explain;
};

// Receives the reply to a request, on a network thread. Only a success has its head and body passed on.
class ReplyHandler {
 public:
  virtual ~ReplyHandler() = default;
  // An error from either ends the transfer and is passed to OnDone.
  virtual Status OnHead(const HttpHead& head) = 0;
  virtual Status OnBody(std::string_view bytes) = 0;
  virtual void OnDone(Status status) = 0;
  // As ReadSink's.
  virtual bool is_urgent() const { return false; }
  virtual bool is_abandoned() const { return false; }
};

struct Reply {
  HttpHead head;
  std::string body;
};

// A thousand keys of the greatest length, each byte escaped, make 3 MiB; an index of a million files, 200.
inline constexpr uint64_t kMaxReplySize = 512 * kMiB;
std::unique_ptr<ReplyHandler> CollectReply(std::function<void(Result<Reply>)> done);
// Blocks for the reply to what `send` sends.
Result<Reply> AwaitReply(const std::function<void(std::unique_ptr<ReplyHandler>)>& send);

// "HTTP 404 NoSuchKey (what the store said)". Either may be empty.
std::string CauseOf(const HttpHead& head, std::string_view code = "", std::string_view said = "");
// Makes errors that give one cause, each with its own advice.
inline auto RefusalsFor(std::string cause) {
  return [cause = std::move(cause) + ": "](Code code, std::string_view advice) {
    return Status(code, cause + std::string(advice));
  };
}
// The error, if any server would mean by this status that the request should be made again; otherwise ok.
Status PassingFault(const HttpHead& head, std::string_view code = "", std::string_view said = "");
// Whether the host is known to take any number of connections.
bool IsObjectStore(const Url& url);
// Whether `text` can stand in a header as one word.
bool IsHeaderWord(std::string_view text);

// The proxy and the certificate authorities, from the flags and the environment. `bundle` is the store's own.
Result<HttpOptions> HttpOptionsOf(const SourceOptions& options, const std::string& bundle = "");

// Thread-safe.
class Transport {
 public:
  // `gates` are needed only for requests that limit their connections.
  Transport(const HttpOptions& options, Duration retry_for, HostGates* gates = nullptr);
  ~Transport() { Stop(); }

  // Returns at once, without calling `handler`.
  void Send(Request request, std::unique_ptr<ReplyHandler> handler);
  Result<Reply> Fetch(Request request);
  // Ends every request with kCancelled, later ones too, and waits for their handlers.
  void Stop();

  bool has_succeeded() const { return has_succeeded_; }

 private:
  class Exchange;

  void Launch(std::unique_ptr<Exchange> exchange);
  void Start(std::unique_ptr<Exchange> exchange);
  // How long to wait for a byte. It doubles for a URL that was silent for that long.
  Duration TimeoutFor(uint64_t subject);
  void NoteSilence(uint64_t subject, Duration waited);

  const Duration first_timeout_;
  const Duration longest_timeout_;
  HostGates* const gates_;
  std::atomic<bool> has_succeeded_ = false;
  std::atomic<bool> stopping_ = false;
  Mutex mutex_;
  std::map<uint64_t, Duration> slow_subjects_ GUARDED_BY(mutex_);
  int exchanges_ GUARDED_BY(mutex_) = 0;
  Condition idle_;
  ThreadPool unsent_{"feedfs-unsent", 1};
  const HttpOptions* const options_;
  const std::shared_ptr<HttpClient> http_ = HttpClient::Shared();
};

}  // namespace feedfs
