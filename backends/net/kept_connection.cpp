#include "backends/net/kept_connection.h"

#include <openssl/ssl.h>
#include <sys/epoll.h>

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace feedfs {
namespace {

// Without TLS the socket is used directly, since libcurl searches for its connection in each call.
CURLcode AsCurl(ssize_t result, size_t& count, CURLcode failure) {
  count = std::max<ssize_t>(result, 0);
  return result >= 0 ? CURLE_OK : errno == EAGAIN || errno == EINTR ? CURLE_AGAIN : failure;
}

}  // namespace

// A login, a fragment and a name that is not ASCII are left to libcurl.
bool KeptConnection::Suits(const HttpRequest& request) {
  const auto is_plain = [](unsigned char c) { return c > ' ' && c < 0x7f && c != '@' && c != '#'; };
  return request.is_for_store && request.method == "GET" && !request.options->has_proxy &&
         std::ranges::all_of(request.url, is_plain) &&
         request.url.find('/', request.url.find("//") + 2) < request.url.find('?');
}

std::string KeptConnection::Serialize(const HttpRequest& request, std::string_view origin) {
  std::string text;
  text.reserve(1024);
  text.append("GET ").append(request.url, origin.size()).append(" HTTP/1.1\r\n");
  if (!request.HasHeader("host:"))
    text.append("host: ").append(origin.substr(origin.find("//") + 2)).append("\r\n");
  for (const std::string& header : request.headers) text.append(header).append("\r\n");
  return std::move(text.append("user-agent: feedfs/" FEEDFS_VERSION "\r\n\r\n"));
}

KeptConnection::KeptConnection(CURL* easy, bool is_encrypted, int epoll, uint64_t tag)
    : easy_(easy), is_encrypted_(is_encrypted), epoll_(epoll), tag_(tag) {
  curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &socket_);
  Watch(EPOLL_CTL_ADD, EPOLLIN);
  // Or it would take one system call for each record's header, and another for the rest.
  const curl_tlssessioninfo* tls = nullptr;
  curl_easy_getinfo(easy, CURLINFO_TLS_SSL_PTR, &tls);
  if (tls != nullptr && tls->backend == CURLSSLBACKEND_OPENSSL && tls->internals != nullptr)
    SSL_set_read_ahead(static_cast<SSL*>(tls->internals), 1);
}

KeptConnection::~KeptConnection() { Watch(EPOLL_CTL_DEL, 0); }

void KeptConnection::Watch(int operation, uint32_t events) const {
  epoll_event event{.events = events, .data = {.u64 = tag_}};
  epoll_ctl(epoll_, operation, socket_, &event);
}

std::optional<Status> KeptConnection::Begin(std::string_view request, HttpHead& head, HttpHandler& handler) {
  unsent_ = request;
  reply_.emplace(head, handler);
  is_reusable_ = is_idle_ = false;
  return Send();
}

std::optional<Status> KeptConnection::Send() {
  size_t sent = 0;
  const CURLcode code = is_encrypted_ ? curl_easy_send(easy_, unsent_.data(), unsent_.size(), &sent)
                                      : AsCurl(send(socket_, unsent_.data(), unsent_.size(), MSG_NOSIGNAL),
                                               sent, CURLE_SEND_ERROR);
  if (code != CURLE_OK && code != CURLE_AGAIN) return UnreachableError(curl_easy_strerror(code));
  unsent_.remove_prefix(sent);
  if (std::exchange(awaits_room_, !unsent_.empty()) != !unsent_.empty())
    Watch(EPOLL_CTL_MOD, awaits_room_ ? EPOLLIN | EPOLLOUT : EPOLLIN);
  return std::nullopt;
}

std::optional<Status> KeptConnection::Advance(std::span<char> buffer) {
  if (std::optional<Status> failure = unsent_.empty() ? std::nullopt : Send()) return failure;
  while (true) {
    size_t size = 0;
    const CURLcode code =
        is_encrypted_ ? curl_easy_recv(easy_, buffer.data(), buffer.size(), &size)
                      : AsCurl(recv(socket_, buffer.data(), buffer.size(), 0), size, CURLE_RECV_ERROR);
    if (code == CURLE_AGAIN) return std::nullopt;
    is_reusable_ = false;
    if (code != CURLE_OK) return UnreachableError(curl_easy_strerror(code));
    if (is_idle_) return UnreachableError("the server has ended an idle connection");
    if (std::optional<Status> outcome = Parse({buffer.data(), size})) return outcome;
    // TLS may hold more that the socket no longer shows.
    if (!is_encrypted_) return std::nullopt;
  }
}

// With no bytes, the server has closed the connection.
std::optional<Status> KeptConnection::Parse(std::string_view bytes) {
  if (bytes.empty()) return reply_->Close();
  std::optional<Status> outcome = reply_->Parse(bytes);
  if (!outcome || !outcome->ok()) return outcome;
  // Whatever follows a reply would be taken for the next.
  is_reusable_ = bytes.empty() && unsent_.empty() && reply_->keeps_alive();
  is_idle_ = true;
  ++replies_;
  return outcome;
}

}  // namespace feedfs
