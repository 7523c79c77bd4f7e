// AWS Signature Version 4.
#pragma once

#include <ctime>
#include <map>
#include <string>
#include <string_view>

#include "backends/net/credentials.h"

namespace feedfs {

// By lower-case name.
using HeaderMap = std::map<std::string, std::string>;

// `path` and `query` are encoded, and the query's parameters sorted, exactly as they will be sent.
struct SignedParts {
  std::string_view path;
  std::string_view query;
  std::string_view region;
  std::time_t now = 0;
  std::string_view service = "s3";
  std::string_view method = "GET";
  std::string_view body;
  const char* token_header = "x-amz-security-token";
};

// Signs all of `headers`, which include the host, and adds the headers that carry the signature.
void SignV4(const Credential& keys, const SignedParts& parts, HeaderMap& headers);
std::vector<std::string> HeaderLines(const HeaderMap& headers);

}  // namespace feedfs
