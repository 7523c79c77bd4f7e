// AWS Signature Version 4, for S3 requests without a body.
#pragma once

#include <ctime>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace feedfs {

struct AwsCredentials {
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;
};

// By lower-case name.
using HeaderMap = std::map<std::string, std::string>;

// Thread-safe.
class SigV4Signer {
 public:
  explicit SigV4Signer(AwsCredentials credentials) : credentials_(std::move(credentials)) {}

  // Signs a GET with all of `headers`, which include the host, and adds the headers that carry the signature.
  // `path` and `query` are encoded, and the query's parameters sorted, exactly as they will be sent.
  void Sign(std::string_view path, std::string_view query, const std::string& region, std::time_t now,
            HeaderMap& headers);

 private:
  std::string SigningKey(const std::string& scope);

  const AwsCredentials credentials_;
  std::mutex mutex_;  // Guards the key of the latest scope.
  std::string scope_;
  std::string key_;
};

}  // namespace feedfs
