// The conversation with one repository on the Hub: its token, its refusals, and where its files really are.
#pragma once

#include <map>

#include "backends/hub/hub_location.h"
#include "backends/net/transport.h"
#include "base/mutex.h"

namespace feedfs {

struct HubConfig {
  Endpoint endpoint;
  SourceSettings settings;
  HttpOptions http;
  std::string token;
  std::string token_origin;
  bool withholds_token = false;
};

Result<HubConfig> LoadHubConfig(const SourceOptions& options);

// Thread-safe.
class HubClient {
 public:
  HubClient(HubConfig config, HubLocation location, const SourceOptions& options);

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
  using Located = std::function<void(const Result<std::string>& url)>;
  struct Place {
    std::string url;  // Empty while the Hub is being asked.
    std::vector<Located> waiting;
  };

  std::string ResolveUrl(const ObjectRef& object) const;
  Request ToHub(HttpRequest http, Request::Redirects redirects);
  void Locate(const std::string& resolve_url, Located done);
  void OnLocated(const std::string& resolve_url, const Result<Reply>& reply);
  Status Explain(const HttpHead& head, const std::string& body) const;
  Status ExplainCdn(const HttpHead& head, const std::string& resolve_url);

  const HubConfig config_;
  const HubLocation location_;
  const int connections_;
  const std::shared_ptr<SourceContext> context_;
  Mutex mutex_;
  std::map<std::string, Place> places_ GUARDED_BY(mutex_);  // By the URL that resolves them.
  Transport transport_;
};

}  // namespace feedfs
