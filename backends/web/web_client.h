// Requests to ordinary web servers: the user's headers, redirects, few connections, and what refusals mean.
#pragma once

#include "backends/hub/hub_token.h"
#include "backends/source_context.h"
#include "base/units.h"

namespace feedfs {

struct WebConfig {
  // Touches no network.
  static Result<WebConfig> Load(const SourceOptions& options);
  // As HeaderHosts::Claim, if there are private headers.
  Status ClaimHeaders(const Url& url, const SourceOptions& options) const;

  HttpOptions http;
  std::vector<std::string> public_headers;   // They follow a redirect to anywhere.
  std::vector<std::string> private_headers;  // They may be secrets, and go only to the HeaderHosts.
  std::shared_ptr<HubToken> hub_token;       // For files on the Hub.
};

// Thread-safe.
class WebClient {
 public:
  WebClient(WebConfig config, const SourceOptions& options);

  // A refusal is kNotFound for what is not there, kDenied, kStale for a range beyond the end, or transient.
  Request RequestFor(const Url& url, HttpRequest http = {}) const;
  Transport& transport() { return transport_; }
  Spool& spool() { return context_->spool; }
  int connections() const { return connections_; }
  // Of a reply with no length, which may have no end either.
  uint64_t largest_unsized() const { return is_auxiliary_ ? kGiB / 2 : UINT64_MAX; }
  bool has_headers() const { return !config_.private_headers.empty(); }

 private:
  const WebConfig config_;
  const int connections_;
  const bool is_auxiliary_;
  const std::shared_ptr<SourceContext> context_;
  Transport transport_;
};

}  // namespace feedfs
