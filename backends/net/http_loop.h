// One thread that drives a libcurl multi handle with epoll. Private to the HTTP client.
#pragma once

#include <curl/curl.h>

#include <atomic>
#include <memory>
#include <thread>
#include <unordered_map>
#include <vector>

#include "backends/net/http_client.h"
#include "backends/net/http_transfer.h"
#include "base/file.h"
#include "base/mutex.h"

namespace feedfs {

class HttpLoop {
 public:
  // Starts the thread. `options` must outlive the loop.
  explicit HttpLoop(const HttpOptions& options);
  // Ends every transfer with kCancelled.
  ~HttpLoop();

  // Both may be called from any thread.
  void Add(HttpRequest request, std::unique_ptr<HttpHandler> handler);
  int load() const { return load_.load(std::memory_order_relaxed); }

 private:
  struct Arrival {
    HttpRequest request;
    std::unique_ptr<HttpHandler> handler;
  };

  void Run();
  void StartArrivals();
  void WaitAndDrive();
  void FinishCompleted();
  void FinishStalled();
  void Finish(CURL* easy, Status status);
  void Wake();
  static int OnSocket(CURL* easy, curl_socket_t socket, int what, void* self, void* watched) noexcept;
  static int OnTimer(CURLM* multi, long milliseconds, void* self) noexcept;

  const HttpOptions& options_;
  const Fd epoll_;
  const Fd wakeup_;
  std::atomic<int> load_ = 0;
  std::atomic<bool> stopping_ = false;

  Mutex mutex_;
  std::vector<Arrival> arrivals_ GUARDED_BY(mutex_);

  // The rest belongs to the loop's thread.
  std::unique_ptr<CURLSH, decltype(&curl_share_cleanup)> tls_sessions_;
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_;
  std::unordered_map<CURL*, std::unique_ptr<HttpTransfer>> active_;
  std::vector<std::unique_ptr<HttpTransfer>> idle_;
  TimePoint timer_ = TimePoint::max();
  TimePoint next_stall_check_;
  std::thread thread_;
};

}  // namespace feedfs
