#include "backends/net/http_transfer.h"

#include <algorithm>
#include <utility>

#include "backends/net/url.h"
#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr size_t kMaxHeadSize = 256 * kKiB;

}  // namespace

HttpTransfer::HttpTransfer(const HttpOptions& options, CURLSH* tls_sessions)
    : options_(options), easy_(curl_easy_init()) {
  CURL* easy = easy_.get();
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
  // HTTP/2 would put every transfer on one connection, and so under one connection's speed limit.
  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl_easy_setopt(easy, CURLOPT_DNS_SHUFFLE_ADDRESSES, 1L);
  curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "feedfs/" FEEDFS_VERSION);
  curl_easy_setopt(easy, CURLOPT_SHARE, tls_sessions);
  // With a CA directory set, libcurl parses the whole bundle again for each connection.
  curl_easy_setopt(easy, CURLOPT_CAPATH,
                   options.ca_directory.empty() ? nullptr : options.ca_directory.c_str());
  curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
  if (!options.ca_bundle.empty()) curl_easy_setopt(easy, CURLOPT_CAINFO, options.ca_bundle.c_str());
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, error_.data());
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, &OnHeaderLine);
  curl_easy_setopt(easy, CURLOPT_HEADERDATA, this);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, &OnBodyBytes);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, this);
}

void HttpTransfer::Begin(HttpRequest request, std::unique_ptr<HttpHandler> handler) {
  handler_ = std::move(handler);
  stall_timeout_ = request.stall_timeout;
  head_.url = request.url;
  head_.status = 0;
  head_.lines.clear();
  head_complete_ = false;
  error_[0] = '\0';
  last_progress_ = Clock::now();
  curl_slist* headers = nullptr;
  for (const std::string& header : request.headers) headers = curl_slist_append(headers, header.c_str());
  // Ranges count encoded bytes, so nothing is to be compressed on its way.
  if (std::ranges::none_of(request.headers,
                           [](const auto& line) { return line.starts_with("accept-encoding:"); }))
    headers = curl_slist_append(headers, "accept-encoding: identity");
  // Waiting for leave to send a body would cost a round trip, or a second where it is never given.
  if (!request.body.empty()) headers = curl_slist_append(headers, "expect:");
  SetMethod(request);
  const char* proxy = options_.proxy.empty() ? nullptr : options_.proxy.c_str();
  curl_easy_setopt(easy(), CURLOPT_PROXY, request.direct ? "" : proxy);
  headers_.reset(headers);
  curl_easy_setopt(easy(), CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(easy(), CURLOPT_URL, request.url.c_str());
  const uint64_t buffer_size = std::clamp(request.expected_size + 2 * kKiB, 4 * kKiB, 256 * kKiB);
  curl_easy_setopt(easy(), CURLOPT_BUFFERSIZE, static_cast<long>(buffer_size));
}

void HttpTransfer::SetMethod(HttpRequest& request) {
  curl_easy_setopt(easy(), CURLOPT_HTTPGET, 1L);
  curl_easy_setopt(easy(), CURLOPT_CUSTOMREQUEST, request.method == "PUT" ? "PUT" : nullptr);
  if (request.method == "HEAD") curl_easy_setopt(easy(), CURLOPT_NOBODY, 1L);
  if (request.method != "POST" && request.method != "PUT") return;
  // libcurl does not copy it.
  body_ = std::move(request.body);
  curl_easy_setopt(easy(), CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body_.size()));
  curl_easy_setopt(easy(), CURLOPT_POSTFIELDS, body_.c_str());
}

void HttpTransfer::Finish(Status status) {
  std::string().swap(body_);
  std::exchange(handler_, nullptr)->OnDone(head_, std::move(status));
}

Status HttpTransfer::Explain(CURLcode code) const {
  if (code == CURLE_OK) return {};
  const std::string cause = WithSecretsStarred(error_[0] != '\0' ? error_.data() : curl_easy_strerror(code));
  switch (code) {
    case CURLE_WRITE_ERROR:
      return {Code::kCancelled, "the reply was refused"};
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return DeniedError(cause +
                         "; check the endpoint's name, or give its authority's PEM file with --ca-bundle");
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
      return InvalidError(cause + "; check the address");
    default:
      return UnreachableError(cause);
  }
}

bool HttpTransfer::TakeHeaderLine(std::string_view line) {
  if (head_complete_) return true;  // A trailer.
  if (head_.status == 0) {
    const size_t space = std::min(line.find(' '), line.size() - 1);
    head_.status = static_cast<int>(ParseUnsigned(line.substr(space + 1, 3)).value_or(999));
  } else if (!Trim(line).empty()) {
    head_.lines += line;
  } else if (head_.status < 200) {
    head_ = {.url = head_.url};  // An interim response: the real one follows.
  } else {
    head_complete_ = true;
    return handler_->OnHead(head_);
  }
  return head_.lines.size() <= kMaxHeadSize;
}

size_t HttpTransfer::OnHeaderLine(char* data, size_t, size_t size, void* self) noexcept {
  auto& transfer = *static_cast<HttpTransfer*>(self);
  return size > 0 && transfer.TakeHeaderLine({data, size}) ? size : 0;
}

size_t HttpTransfer::OnBodyBytes(char* data, size_t, size_t size, void* self) noexcept {
  auto& transfer = *static_cast<HttpTransfer*>(self);
  transfer.last_progress_ = Clock::now();
  return transfer.head_complete_ && transfer.handler_->OnBody({data, size}) ? size : 0;
}

}  // namespace feedfs
