// One libcurl easy handle, reused for one request after another. Private to the HTTP client.
#pragma once

#include <curl/curl.h>

#include <array>
#include <memory>

#include "backends/net/http_client.h"

namespace feedfs {

struct CurlCloser {
  void operator()(CURL* easy) const { curl_easy_cleanup(easy); }
  void operator()(curl_slist* list) const { curl_slist_free_all(list); }
};

// Belongs to one loop's thread.
class HttpTransfer {
 public:
  HttpTransfer(const HttpOptions& options, CURLSH* tls_sessions);
  HttpTransfer(const HttpTransfer&) = delete;
  HttpTransfer& operator=(const HttpTransfer&) = delete;

  void Begin(HttpRequest request, std::unique_ptr<HttpHandler> handler);
  // Gives the handler its last call. The handle must have left the multi handle.
  void Finish(Status status);
  Status Explain(CURLcode code) const;

  CURL* easy() const { return easy_.get(); }
  bool is_abandoned() const { return handler_->is_abandoned(); }
  TimePoint last_progress() const { return last_progress_; }
  Duration stall_timeout() const { return stall_timeout_; }

 private:
  static size_t OnHeaderLine(char* data, size_t, size_t size, void* self) noexcept;
  static size_t OnBodyBytes(char* data, size_t, size_t size, void* self) noexcept;
  bool TakeHeaderLine(std::string_view line);
  void SetMethod(HttpRequest& request);

  const HttpOptions& options_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<curl_slist, CurlCloser> headers_;
  std::unique_ptr<CURL, CurlCloser> easy_;
  std::unique_ptr<HttpHandler> handler_;
  std::string body_;
  HttpHead head_;
  bool head_complete_ = false;
  TimePoint last_progress_;
  Duration stall_timeout_{};
};

}  // namespace feedfs
