// GETs over a connection that libcurl has opened and encrypts. Private to the HTTP client.
//
// For each request of its own, libcurl parses the URL, prepares a new connection in case it needs one, and
// takes a buffer, which comes to a third of all that a small file costs. An object store needs none of that.
#pragma once

#include <curl/curl.h>

#include <span>

#include "backends/net/reply_parser.h"

namespace feedfs {

// Belongs to one loop's thread.
class KeptConnection {
 public:
  // Whether it can carry this request.
  static bool Suits(const HttpRequest& request);
  // What Begin sends for one that it can. `origin` is its URL up to the path.
  static std::string Serialize(const HttpRequest& request, std::string_view origin);

  // `easy` has just connected. Until this ends, `epoll` reports its socket with `tag`.
  KeptConnection(CURL* easy, bool is_encrypted, int epoll, uint64_t tag);
  KeptConnection(const KeptConnection&) = delete;
  ~KeptConnection();

  // All three must last until it has ended, which Advance tells, and which Begin does only for a failure.
  std::optional<Status> Begin(std::string_view request, HttpHead& head, HttpHandler& handler);
  // To be called when the socket is reported, even between requests. `buffer` is only for the call.
  std::optional<Status> Advance(std::span<char> buffer);

  bool is_reusable() const { return is_reusable_; }
  // Whether it failed as one does that the server has closed while it was idle.
  bool was_stale() const { return replies_ > 0 && !reply_->has_begun(); }
  bool has_head() const { return reply_ && reply_->has_head(); }

 private:
  std::optional<Status> Send();
  std::optional<Status> Parse(std::string_view bytes);
  void Watch(int operation, uint32_t events) const;

  CURL* const easy_;
  const bool is_encrypted_;
  const int epoll_;
  const uint64_t tag_;
  curl_socket_t socket_ = CURL_SOCKET_BAD;
  uint64_t replies_ = 0;
  bool is_reusable_ = false;
  bool awaits_room_ = false;

  // Of the latest request.
  std::string_view unsent_;
  std::optional<ReplyParser> reply_;
  bool is_idle_ = true;
};

}  // namespace feedfs
