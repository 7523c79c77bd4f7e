#include "backends/net/http_transfer.h"

#include <arpa/inet.h>

#include <algorithm>
#include <utility>

#include "backends/net/trust_store.h"
#include "backends/net/url.h"
#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr Duration kOfferInterval = 1s;

// Whether a URL's host has to be looked up. libcurl knows localhost by itself.
bool IsLookedUp(const std::string& host) {
  in_addr ignored{};
  return !host.starts_with('[') && inet_pton(AF_INET, host.c_str(), &ignored) != 1 &&
         !Url{.host = host}.IsInDomain("localhost");
}

}  // namespace

HttpTransfer::RouteAs<std::string_view> HttpTransfer::RouteOf(const HttpRequest& request) {
  const std::string_view url = request.url;
  return {request.options, url.substr(0, url.find('/', url.find("//") + 2)), KeptConnection::Suits(request)};
}

HttpTransfer::HttpTransfer(Route route, AddressPool& addresses)
    : route_(std::move(route)),
      addresses_(addresses),
      own_(curl_share_init(), curl_share_cleanup),
      easy_(curl_easy_init()) {
  const Url url = Url::Parse(route_.origin).value_or(Url());
  // Behind a proxy, names are the proxy's to look up.
  if (const auto [host, port] = SplitAt(url.host, ':');
      !route_.options->has_proxy && IsLookedUp(std::string(host))) {
    host_ = host;
    port_ = !port.empty() ? port : url.scheme == "https" ? "443" : "80";
    curl_share_setopt(own_.get(), CURLSHOPT_SHARE, CURL_LOCK_DATA_DNS);
  }
  curl_share_setopt(own_.get(), CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);
  curl_share_setopt(own_.get(), CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
  CURL* easy = easy_.get();
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
  // HTTP/2 would put every transfer on one connection, and so under one connection's speed limit.
  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "feedfs/" FEEDFS_VERSION);
  curl_easy_setopt(easy, CURLOPT_SHARE, own_.get());
  curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
  if (route_.options->has_proxy) {
    // For the hosts that it exempts.
    curl_easy_setopt(easy, CURLOPT_DNS_SHUFFLE_ADDRESSES, 1L);
    curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 1L);
  }
  if (route_.is_kept) {
    curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(easy, CURLOPT_URL, route_.origin.c_str());
  }
  if (url.scheme != "http") UseTrustStore(easy, *route_.options);
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, error_.data());
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, &OnHeaderLine);
  curl_easy_setopt(easy, CURLOPT_HEADERDATA, this);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, &OnBodyBytes);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, this);
}

void HttpTransfer::Begin(HttpRequest request, std::unique_ptr<HttpHandler> handler) {
  handler_ = std::move(handler);
  stall_timeout_ = request.stall_timeout;
  head_.status = 0;
  head_.lines.clear();
  head_complete_ = false;
  error_[0] = '\0';
  last_progress_ = Clock::now();
  if (!host_.empty() && last_progress_ - offered_at_ >= kOfferInterval) OfferAddresses();
  // libcurl gives each address half of what is left, so one that is silent does not take it all.
  curl_easy_setopt(easy(), CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(stall_timeout_ / 1ms));
  // Ranges count encoded bytes, so nothing is to be compressed on its way.
  if (!request.HasHeader("accept-encoding:")) request.headers.emplace_back("accept-encoding: identity");
  if (route_.is_kept) {
    request_ = KeptConnection::Serialize(request, route_.origin);
  } else {
    SetRequest(request);
  }
  head_.url = std::move(request.url);
}

void HttpTransfer::Connect(int epoll, uint64_t tag) {
  connection_.emplace(easy(), !route_.origin.starts_with("http:"), epoll, tag);
}

std::optional<Status> HttpTransfer::Advance(std::span<char> buffer) {
  std::optional<Status> outcome = connection_->Advance(buffer);
  if (connection_->has_head()) last_progress_ = Clock::now();
  return outcome;
}

void HttpTransfer::SetRequest(HttpRequest& request) {
  curl_slist* headers = nullptr;
  for (const std::string& header : request.headers) headers = curl_slist_append(headers, header.c_str());
  // Waiting for leave to send a body would cost a round trip, or a second where it is never given.
  if (!request.body.empty()) headers = curl_slist_append(headers, "expect:");
  SetMethod(request);
  const char* proxy = route_.options->proxy.empty() ? nullptr : route_.options->proxy.c_str();
  curl_easy_setopt(easy(), CURLOPT_PROXY, request.direct ? "" : proxy);
  headers_.reset(headers);
  curl_easy_setopt(easy(), CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(easy(), CURLOPT_URL, request.url.c_str());
  const uint64_t buffer_size = std::clamp(request.expected_size + 2 * kKiB, 4 * kKiB, 256 * kKiB);
  curl_easy_setopt(easy(), CURLOPT_BUFFERSIZE, static_cast<long>(buffer_size));
}

// They are for the next connection, whenever that is needed. With none, libcurl looks the name up.
void HttpTransfer::OfferAddresses() {
  offered_at_ = last_progress_;
  const std::string addresses = addresses_.Next(host_);
  if (addresses.empty() && !offered_) return;
  const std::string entry = addresses.empty() ? fmt::format("-{}:{}", host_, port_)
                                              : fmt::format("+{}:{}:{}", host_, port_, addresses);
  offered_.reset(curl_slist_append(nullptr, entry.c_str()));
  curl_easy_setopt(easy(), CURLOPT_RESOLVE, offered_.get());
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
  if (head_.status == 0 && !status.ok()) offered_at_ = {};
  if (head_.status == 0 && status.transient()) addresses_.Forget(host_);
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
