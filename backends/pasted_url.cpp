#include "backends/pasted_url.h"

#include "backends/hub/hub_location.h"
#include "base/text.h"

namespace feedfs {
namespace {

struct Place {
  std::string scheme;
  std::string path;  // The bucket and what follows it, decoded.
  std::string flags;
  bool is_page = false;

  std::string ToString() const {
    return scheme.empty()
               ? ""
               : ShellQuote(fmt::format("{}://{}", scheme, path.substr(0, path.find_last_not_of('/') + 1))) +
                     flags;
  }
};

std::string After(std::string_view text, std::string_view mark) {
  const size_t place = text.find(mark);
  return std::string(place == std::string_view::npos ? "" : text.substr(place + mark.size()));
}

Place InAmazon(const Url& url, const std::string& path) {
  if (url.IsInDomain("console.aws.amazon.com")) {
    const std::string bucket = FirstOf({After(path, "s3/buckets/"), After(path, "s3/object/")});
    return {"s3",
            FirstOf({std::string(SplitAt(bucket, '/').first), "BUCKET"}) + "/" +
                DecodeFields(url.query)["prefix"],
            "", true};
  }
  if (url.IsInDomain("r2.cloudflarestorage.com")) return {"s3", path, " --endpoint-url " + url.origin()};
  if (!url.IsInDomain("amazonaws.com") && !url.IsInDomain("amazonaws.com.cn")) return {};
  // BUCKET.s3.REGION, BUCKET.s3-REGION, or either without the bucket. A website has index pages of its own.
  const std::string host = "." + url.host;
  const size_t label = host.rfind(".s3");
  if (label == std::string::npos || host.compare(label, 11, ".s3-website") == 0) return {};
  return {"s3", label == 0 ? path : host.substr(1, label - 1) + "/" + path};
}

Place InGoogle(const Url& url, const std::string& path) {
  if (url.host == "console.cloud.google.com") {
    const std::string rest =
        FirstOf({After(path, "browser/_details/"), After(path, "browser/"), "BUCKET/PREFIX"});
    return {"gs", std::string(SplitAt(rest, ';').first), "", true};
  }
  // It takes a browser's cookie.
  if (url.host == "storage.cloud.google.com") return {"gs", path, "", true};
  constexpr std::string_view kHost = "storage.googleapis.com";
  if (!url.IsInDomain(kHost) || path.starts_with("download/storage/") || path.starts_with("storage/v1/"))
    return {};
  return {"gs",
          url.host == kHost ? path : url.host.substr(0, url.host.size() - kHost.size() - 1) + "/" + path};
}

Place InAzure(const Url& url, const std::string& path) {
  if (url.host == "portal.azure.com") return {"az", "CONTAINER@ACCOUNT/PREFIX", "", true};
  if (!url.IsInDomain("blob.core.windows.net") && !url.IsInDomain("dfs.core.windows.net")) return {};
  const auto [container, rest] = SplitAt(path, '/');
  return {"az",
          fmt::format("{}@{}/{}", container.empty() ? "CONTAINER" : container, SplitAt(url.host, '.').first,
                      rest),
          DecodeFields(url.query).contains("sig") ? ", with the query in AZURE_STORAGE_SAS_TOKEN" : ""};
}

Place PlaceOf(const Url& url) {
  for (const auto find : {InAmazon, InGoogle, InAzure}) {
    if (Place place = find(url, DecodePath(url.path.substr(1))); !place.scheme.empty()) return place;
  }
  return {};
}

}  // namespace

std::string BucketUri(const Url& url) { return PlaceOf(url).ToString(); }

Result<std::string> RespellPastedUrl(const std::string& text) {
  const std::optional<Url> url = Url::Parse(text);
  if (!url) return std::string();
  const bool is_hub =
      url->host == "huggingface.co" || url->host == "www.huggingface.co" || url->host == "hf.co";
  if (is_hub && !url->path.starts_with("/api/")) {
    FEEDFS_ASSIGN(const HubLocation location, HubLocation::FromPage(url->path));
    return location.ToString();
  }
  const Place place = PlaceOf(*url);
  const bool is_folder = place.path.ends_with('/') || !Has(place.path, '/');
  if (place.scheme.empty() || !(place.is_page || is_folder)) return std::string();
  return InvalidError("that is the address of {}; write {}",
                      place.is_page ? "a web page" : "a bucket's folder, which has no index page",
                      place.ToString());
}

}  // namespace feedfs
