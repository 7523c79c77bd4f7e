#include "backends/http_transfer.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr size_t kMaxHeadSize = 256 * kKiB;

}  // namespace

HttpTransfer::HttpTransfer(const HttpOptions& options, CURLSH* tls_sessions) : easy_(curl_easy_init()) {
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
  curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  if (!options.ca_bundle.empty()) curl_easy_setopt(easy, CURLOPT_CAINFO, options.ca_bundle.c_str());
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, error_.data());
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, &OnHeaderLine);
  curl_easy_setopt(easy, CURLOPT_HEADERDATA, this);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, &OnBodyBytes);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, this);
}

void HttpTransfer::Begin(const HttpRequest& request, std::unique_ptr<HttpHandler> handler) {
  handler_ = std::move(handler);
  stall_timeout_ = request.stall_timeout;
  head_.status = 0;
  head_.lines.clear();
  head_complete_ = false;
  error_[0] = '\0';
  last_progress_ = Clock::now();
  curl_slist* headers = nullptr;
  for (const std::string& header : request.headers) headers = curl_slist_append(headers, header.c_str());
  headers_.reset(headers);
  curl_easy_setopt(easy(), CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(easy(), CURLOPT_URL, request.url.c_str());
  const uint64_t buffer_size = std::clamp(request.expected_size + 2 * kKiB, 4 * kKiB, 256 * kKiB);
  curl_easy_setopt(easy(), CURLOPT_BUFFERSIZE, static_cast<long>(buffer_size));
}

void HttpTransfer::Finish(Status status) {
  std::exchange(handler_, nullptr)->OnDone(head_, std::move(status));
}

Status HttpTransfer::Explain(CURLcode code) const {
  if (code == CURLE_OK) return {};
  const std::string cause = error_[0] != '\0' ? error_.data() : curl_easy_strerror(code);
  switch (code) {
    case CURLE_WRITE_ERROR:
      return {Code::kCancelled, "the reply was refused"};
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return {Code::kDenied,
              cause + "; check the endpoint's name, or give its authority's PEM file with --ca-bundle"};
    case CURLE_URL_MALFORMAT:
      return {Code::kInvalid, cause + "; check --endpoint-url"};
    default:
      return {Code::kUnreachable, cause};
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
    head_ = {};  // An interim response: the real one follows.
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
