// The conversation with one bucket: addresses and signs requests, finds the region, and explains refusals.
#pragma once

#include <memory>
#include <string>

#include "backends/net/authorized_transport.h"
#include "backends/net/xml.h"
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
  bool is_head = false;
  bool accepts_gzip = false;
  // If set, it is asked first about a refusal. Ok leaves that to the bucket.
  std::function<Status(const HttpHead& head, const XmlError& error)> explain;
};

// Thread-safe.
class S3Bucket {
 public:
  S3Bucket(S3Config config, std::string name, const SourceOptions& options);

  // Makes one attempt. If that reveals the bucket's region, or how the store wants to be asked, it fails as
  // transient, and the next does better.
  void Send(S3Request request, std::unique_ptr<ReplyHandler> handler);
  // To where the store has redirected, with no credentials.
  void SendElsewhere(HttpRequest http, std::unique_ptr<ReplyHandler> handler);
  void Stop() { transport_.Stop(); }

  bool is_directory() const { return parsed_.is_directory(); }

  // For messages.
  std::string where() const { return config_.endpoint ? config_.endpoint->ToString() : "AWS"; }
  std::string credentials() const { return transport_.origin(); }

 private:
  // What has been learnt from refusals.
  struct Manner {
    std::string region;  // Empty until a reply has named it.
    bool refuses_paths = false;
    bool wants_md5 = false;
  };
  struct Sent {
    AuthorizedTransport::Held keys;
    Manner manner;
    bool for_object = false;
    bool is_upload = false;
  };

  // `are_of_session` tells the keys of a directory bucket from those that it is asked for them with.
  Request Sign(const S3Request& request, const AuthorizedTransport::Held& keys, bool are_of_session);
  Result<Credential> CreateSession(const CredentialContext& context);
  Status Explain(const HttpHead& head, const XmlError& error, const Sent& sent);
  Status ExplainDenial(const HttpHead& head, const XmlError& error, const Sent& sent);
  // Returns what has been learnt, if anything.
  std::string Learn(const HttpHead& head, const XmlError& error, const Sent& sent);

  const S3Config config_;
  const std::string name_;
  const BucketName parsed_ = BucketName::Of(name_);
  Credential session_opener_;  // Only the provider uses it.
  Mutex mutex_;
  Manner manner_ GUARDED_BY(mutex_);
  AuthorizedTransport transport_;
};

}  // namespace feedfs
