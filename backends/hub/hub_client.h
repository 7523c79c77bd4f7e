// The conversation with one repository or bucket on the Hub: its token, its refusals, and where its files
// really are.
#pragma once

#include "backends/hub/hub_location.h"
#include "backends/hub/hub_token.h"
#include "backends/net/locator.h"

namespace feedfs {

struct HubConfig {
  Endpoint endpoint;
  SourceSettings settings;
  HttpOptions http;
  std::shared_ptr<HubToken> token;
  bool withholds_token = false;
};

Result<HubConfig> LoadHubConfig(const SourceOptions& options);
// Whether it is that of a file on the Hub, or on the mirror in HF_ENDPOINT.
bool IsHubFile(const Url& url);
// Whether it is on the one of those that the user's token is for.
bool TakesHubToken(const Url& url);
// Of a refusal, with the Hub's own words.
std::string HubsCause(const HttpHead& head, const std::string& body);

// Begins the version of a bucket's file. Its hash follows.
inline constexpr std::string_view kXetVersionMark = "xet:";

// Thread-safe.
class HubClient {
 public:
  HubClient(HubConfig config, HubLocation location, const SourceOptions& options);
  ~HubClient() { Stop(); }

  const HubConfig& config() const { return config_; }
  // The URL of a call about the repository, such as "revision/main".
  std::string ApiUrl(const std::string& call) const;
  // One attempt. A missing path is kNotFound; a missing repository or revision is not.
  Result<Reply> Fetch(const std::string& url);
  // Whether the files may be read, which in a gated repository a listing does not show.
  Status CheckAccess(const ObjectRef& object);
  // As ByteSource's. The Hub counts each time that it is asked where a file is, so it is asked once.
  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink);
  void Stop() { transport_.Stop(); }

 private:
  bool IsAtHub(const std::string& url) const;
  std::string ResolveUrl(const ObjectRef& object) const;
  // A read that is denied for want of a token waits for one, if any read has worked.
  Request ToHub(HttpRequest http, Request::Redirects redirects, bool is_read);
  void Locate(const ObjectRef& object, bool is_read, Locator::Located done);
  Status Explain(const HttpHead& head, const std::string& body) const;

  const HubConfig config_;
  const HubLocation location_;
  const int connections_;
  const bool had_access_;
  const std::shared_ptr<SourceContext> context_;
  Transport transport_;
  Locator locator_{transport_};
};

}  // namespace feedfs
