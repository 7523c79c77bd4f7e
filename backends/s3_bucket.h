// The conversation with one bucket: addresses and signs requests, finds the region, and explains refusals.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "backends/http_client.h"
#include "backends/s3_config.h"

namespace feedfs {

struct S3Request {
  std::string key;    // Empty for the bucket itself.
  std::string query;  // Encoded and sorted.
  HeaderMap headers;
  uint64_t expected_size = 0;
};

// Receives the reply to a request, on a network thread. Only a 2xx reply has its head and body passed on.
class S3Handler {
 public:
  virtual ~S3Handler() = default;
  // An error from either ends the transfer and is passed to OnDone.
  virtual Status OnHead(const HttpHead& head) = 0;
  virtual Status OnBody(std::string_view bytes) = 0;
  virtual void OnDone(Status status) = 0;
};

// Thread-safe.
class S3Bucket {
 public:
  S3Bucket(S3Config config, std::string name, Duration retry_for);
  ~S3Bucket() { Stop(); }

  // Makes one attempt. If that reveals the bucket's region it fails as transient, and the next goes there.
  void Get(S3Request request, std::unique_ptr<S3Handler> handler);
  void Stop() { http_.Stop(); }

  // The endpoint, for messages.
  std::string where() const { return config_.endpoint ? config_.endpoint->ToString() : "AWS"; }

 private:
  class Exchange;

  Status Explain(const HttpHead& head, std::string body, const std::string& region_used, bool for_object);
  // How long to wait for a byte. It doubles for an object or page that was silent for that long.
  Duration PatienceFor(uint64_t subject);
  void NoteSilence(uint64_t subject, Duration waited);
  std::string AccessRemedy() const;
  bool MoveToRegion(const std::string& from, const std::string& to);

  const S3Config config_;
  const std::string name_;
  std::optional<SigV4Signer> signer_;
  const Duration first_patience_;
  const Duration most_patience_;
  std::mutex mutex_;  // Guards the next three.
  std::map<uint64_t, Duration> slow_subjects_;
  std::string region_;
  bool region_discovered_ = false;
  HttpClient http_;
};

}  // namespace feedfs
