// From the URI of a SOURCE to its backend.
#include <unistd.h>

#include <algorithm>

#include "backends/azure/azure_source.h"
#include "backends/gcs/gcs_source.h"
#include "backends/hub/hub_source.h"
#include "backends/listing/brace_pattern.h"
#include "backends/listing/pattern_source.h"
#include "backends/local/local_source.h"
#include "backends/pasted_url.h"
#include "backends/s3/s3_source.h"
#include "backends/source.h"
#include "backends/source_context.h"
#include "backends/web/web_source.h"
#include "base/text.h"

namespace feedfs {
namespace {

// Those that take an endpoint come first, in the order in which they get it.
enum class Kind { kS3, kAzure, kGcs, kHub, kHttp, kList, kLocal, kUnknown };

bool Exists(std::string_view path) { return access(std::string(path).c_str(), F_OK) == 0; }

Kind KindOf(std::string_view uri) {
  if (!IsUrl(uri)) {
    const bool is_list = uri.starts_with('@') && (Exists(uri.substr(1)) || !Exists(uri));
    return is_list ? Kind::kList : Kind::kLocal;
  }
  const std::string scheme = ToLower(uri.substr(0, uri.find(':')));
  if (scheme == "s3" || scheme == "s3a") return Kind::kS3;
  if (scheme == "gs" || scheme == "gcs") return Kind::kGcs;
  if (scheme == "hf") return Kind::kHub;
  if (scheme == "http" || scheme == "https") return Kind::kHttp;
  for (const char* azure : {"az", "abfs", "abfss", "wasb", "wasbs"}) {
    if (scheme == azure) return Kind::kAzure;
  }
  return Kind::kUnknown;
}

Result<std::unique_ptr<Source>> OpenLiteral(const std::string& uri, const SourceOptions& options) {
  if (!IsUrl(uri)) return NewLocalSource(uri, options.context->own_directories);
  const size_t mark = uri.find("://");
  const std::string rest = uri.substr(mark + 3);
  const Kind kind = KindOf(uri);
  if (kind == Kind::kS3) return NewS3Source(rest, options);
  if (kind == Kind::kGcs) return NewGcsSource(rest, options);
  if (kind == Kind::kAzure) return NewAzureSource(rest, options);
  if (kind == Kind::kHub) {
    FEEDFS_ASSIGN(const HubLocation location, HubLocation::Parse(rest));
    return NewHubSource(location, options);
  }
  // The rest of the URL is not repeated, since it may hold a password or a signature.
  return InvalidError(
      "{}:// sources are not supported; give s3:// (with --endpoint-url for a "
      "store other than AWS), gs://, az://, hf://, https:// or a local path",
      ToLower(uri.substr(0, mark)));
}

Result<std::unique_ptr<Source>> OpenPattern(const std::string& uri, const SourceOptions& options) {
  FEEDFS_ASSIGN(std::vector<std::string> names, ExpandBraces(uri));
  if (names.size() == 1 && names[0] == uri) return OpenLiteral(uri, options);
  const size_t start = uri.rfind('/', uri.find('{')) + 1;
  if (IsUrl(uri) && start <= uri.find("://") + 3)
    return InvalidError("a pattern cannot span buckets; give each as a SOURCE of its own");
  FEEDFS_ASSIGN(std::unique_ptr<Source> folder,
                OpenLiteral(start == 0 ? "." : uri.substr(0, start), options));
  for (std::string& name : names) name.erase(0, start);
  return NewPatternSource(std::move(folder), uri.substr(start), std::move(names), KindOf(uri) != Kind::kHub);
}

}  // namespace

SourceOptions SourceOptions::For(std::string_view uri, const std::vector<std::string>& all) const {
  SourceOptions own = *this;
  if (std::ranges::any_of(all, [&](const std::string& other) {
        return (KindOf(other) == Kind::kUnknown ? Kind::kS3 : KindOf(other)) < KindOf(uri);
      }))
    own.endpoint_url.clear();
  return own;
}

bool IsUrl(std::string_view uri) {
  const size_t mark = uri.find("://");
  return mark != std::string_view::npos && uri.find('/') > mark;
}

bool IsLocalPath(std::string_view uri) { return KindOf(uri) == Kind::kLocal; }

bool CanNameFolder(const std::string& name, const std::string& path) {
  const Kind kind = KindOf(name);
  return kind != Kind::kHttp && kind != Kind::kList && !Has(name + path, '{');
}

Result<std::unique_ptr<Source>> OpenSource(const std::string& uri, const SourceOptions& options) {
  if (uri.empty()) return InvalidError("the source is empty; give s3://bucket/prefix or a path");
  if (ToLower(uri).starts_with("file:///")) return OpenSource(uri.substr(sizeof("file://") - 1), options);
  const Kind kind = KindOf(uri);
  if (kind == Kind::kList) return NewUrlListSource(uri.substr(1), options);
  if (kind == Kind::kHttp) {
    FEEDFS_ASSIGN(const std::string respelt, RespellPastedUrl(uri));
    return respelt.empty() ? NewWebSource(uri, options) : OpenPattern(respelt, options);
  }
  if (kind == Kind::kUnknown || (kind == Kind::kLocal && Exists(uri))) return OpenLiteral(uri, options);
  return OpenPattern(uri, options);
}

}  // namespace feedfs
