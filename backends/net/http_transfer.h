// One libcurl easy handle, reused for one request after another to the same origin. Private to the HTTP
// client.
//
// It has a connection, a TLS session and addresses of its own. In a common pool, libcurl would go through all
// connections for each request, and open every new one to the same address.
#pragma once

#include <curl/curl.h>

#include <array>
#include <memory>

#include "backends/net/kept_connection.h"

namespace feedfs {

struct CurlCloser {
  void operator()(CURL* easy) const { curl_easy_cleanup(easy); }
  void operator()(curl_slist* list) const { curl_slist_free_all(list); }
};

// Belongs to one loop's thread.
class HttpTransfer {
 public:
  // What requests must have in common to share a connection: their options, their URL up to its path, and
  // whether a KeptConnection carries them.
  template <typename Text>
  struct RouteAs {
    template <typename Other>
    bool operator<(const RouteAs<Other>& other) const {
      if (options != other.options) return std::less()(options, other.options);
      return is_kept != other.is_kept ? other.is_kept : origin < other.origin;
    }
    const HttpOptions* options;
    Text origin;
    bool is_kept;
  };
  using Route = RouteAs<std::string>;
  static RouteAs<std::string_view> RouteOf(const HttpRequest& request);

  HttpTransfer(Route route, AddressPool& addresses);
  HttpTransfer(const HttpTransfer&) = delete;
  HttpTransfer& operator=(const HttpTransfer&) = delete;

  void Begin(HttpRequest request, std::unique_ptr<HttpHandler> handler);
  // On a kept route, libcurl only connects, and stays in the multi handle until Disconnect. Then these
  // follow. Each returns the outcome once there is one.
  void Connect(int epoll, uint64_t tag);
  std::optional<Status> Send() { return connection_->Begin(request_, head_, *handler_); }
  std::optional<Status> Advance(std::span<char> buffer);
  void Disconnect() { connection_.reset(); }
  const std::optional<KeptConnection>& connection() const { return connection_; }

  // Gives the handler its last call.
  void Finish(Status status);
  Status Explain(CURLcode code) const;

  const Route& route() const { return route_; }
  CURL* easy() const { return easy_.get(); }
  bool is_idle() const { return handler_ == nullptr; }
  bool is_abandoned() const { return handler_->is_abandoned(); }
  TimePoint last_progress() const { return last_progress_; }
  Duration stall_timeout() const { return stall_timeout_; }

 private:
  static size_t OnHeaderLine(char* data, size_t, size_t size, void* self) noexcept;
  static size_t OnBodyBytes(char* data, size_t, size_t size, void* self) noexcept;
  bool TakeHeaderLine(std::string_view line);
  void SetRequest(HttpRequest& request);
  void SetMethod(HttpRequest& request);
  void OfferAddresses();

  const Route route_;
  AddressPool& addresses_;
  std::string host_;  // Empty unless its addresses come from that pool.
  std::string port_;
  TimePoint offered_at_;
  std::unique_ptr<curl_slist, CurlCloser> offered_;
  std::unique_ptr<CURLSH, decltype(&curl_share_cleanup)> own_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<curl_slist, CurlCloser> headers_;
  std::unique_ptr<CURL, CurlCloser> easy_;
  std::optional<KeptConnection> connection_;
  std::string request_;  // As that sends it.
  std::unique_ptr<HttpHandler> handler_;
  std::string body_;
  HttpHead head_;
  bool head_complete_ = false;
  TimePoint last_progress_;
  Duration stall_timeout_{};
};

}  // namespace feedfs
