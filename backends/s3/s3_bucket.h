// The conversation with one bucket: addresses and signs requests, finds the region, and explains refusals.
#pragma once

#include <memory>
#include <string>

#include "backends/s3/s3_config.h"
#include "backends/s3/sigv4.h"
#include "base/mutex.h"

namespace feedfs {

struct S3Request {
  std::string key;  // Empty for the bucket itself.
  Fields query;
  HeaderMap headers;
  uint64_t expected_size = 0;
  std::optional<std::string> upload;  // Makes it a PUT.
  Duration timeout{};                 // As HttpRequest::stall_timeout.
  // If set, it is asked first about a refusal and its code. Ok leaves that to the bucket.
  std::function<Status(const HttpHead& head, const std::string& code)> explain;
};

// Thread-safe.
class S3Bucket {
 public:
  S3Bucket(S3Config config, std::string name, const SourceOptions& options);

  // Makes one attempt. If that reveals the bucket's region it fails as transient, and the next goes there.
  void Send(S3Request request, std::unique_ptr<ReplyHandler> handler);
  void Stop() { transport_.Stop(); }

  // For messages.
  std::string where() const { return config_.endpoint ? config_.endpoint->ToString() : "AWS"; }
  std::string credentials() const { return transport_.origin(); }

 private:
  struct Sent {
    AuthorizedTransport::Held keys;
    std::string region;
    bool for_object = false;
  };

  Request Sign(const S3Request& request, const AuthorizedTransport::Held& keys);
  Status Explain(const HttpHead& head, const std::string& body, const Sent& sent);
  Status ExplainDenial(const HttpHead& head, const std::string& code, const AuthorizedTransport::Held& keys);
  bool MoveToRegion(const std::string& from, const std::string& to);

  const S3Config config_;
  const std::string name_;
  Mutex mutex_;
  std::string region_ GUARDED_BY(mutex_);
  bool region_discovered_ GUARDED_BY(mutex_) = false;
  AuthorizedTransport transport_;
};

}  // namespace feedfs
