// One listing of files on web servers, from their URLs or from index pages.
#pragma once

#include "backends/listing/crawl.h"
#include "backends/web/url_list.h"
#include "backends/web/web_probe.h"

namespace feedfs {

inline constexpr int kMaxIndexDepth = 32;

// Both return the listing's root.
class WebListing {
 public:
  WebListing(WebClient& web, ListSink& sink, Duration retry_for)
      : web_(web), sink_(sink), retry_for_(retry_for), prober_(web) {}

  // If `may_be_folder`, the one link may turn out to be an index page.
  Result<std::string> ListLinks(const UrlList& list, bool may_be_folder);
  Result<std::string> ListFolder(Url folder);

 private:
  Result<Probed> Probe(Crawl& crawl, const Url& url);
  Status Emit(Crawl& crawl, const std::string& key, const std::string& url_part, const Probed& file);
  Status VisitLink(Crawl& crawl, const Link& link);
  Status VisitFolder(Crawl& crawl, Url folder, std::string path, int depth);
  Status VisitChild(Crawl& crawl, const Url& url, const std::string& path, int depth);

  WebClient& web_;
  ListSink& sink_;
  const Duration retry_for_;
  Prober prober_;
  std::string root_;
  std::atomic<size_t> files_ = 0;
  std::atomic<bool> has_noticed_download_ = false;
};

}  // namespace feedfs
