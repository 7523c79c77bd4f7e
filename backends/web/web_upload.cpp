#include "backends/web/web_upload.h"

#include "backends/web/web_client.h"
#include "base/text.h"

namespace feedfs {

Result<bool> PutToWeb(const Url& url, const SourceOptions& options, std::string bytes, bool only_if_new,
                      Duration timeout) {
  FEEDFS_ASSIGN(WebConfig config, WebConfig::Load(options));
  FEEDFS_TRY(config.ClaimHeaders(url, options));
  WebClient web(std::move(config), options);
  // A signed URL may cover the content type, so none is sent. Azure's need the type of blob.
  HttpRequest http{.headers = {"content-type:", "x-ms-blob-type: BlockBlob"},
                   .method = "PUT",
                   .body = std::move(bytes),
                   .stall_timeout = timeout};
  if (only_if_new) http.headers.emplace_back("if-none-match: *");
  Request request = web.RequestFor(url, std::move(http));
  request.redirects = Request::Redirects::kRefuse;  // One to a login page would pass for a success.
  bool exists = false;
  request.explain = [&, explain = std::move(request.explain)](const HttpHead& head, const std::string& body) {
    exists = only_if_new && (head.status == 412 || Has(body, "BlobAlreadyExists"));
    return explain(head, body);
  };
  const Result<Reply> reply = web.transport().Fetch(std::move(request));
  if (exists) return false;
  FEEDFS_TRY(reply.status());
  return true;
}

}  // namespace feedfs
