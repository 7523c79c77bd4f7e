// One thread that drives a libcurl multi handle with epoll. Private to the HTTP client.
#pragma once

#include <curl/curl.h>

#include <atomic>
#include <deque>
#include <map>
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
  // Starts the thread. `addresses` must outlive the loop.
  explicit HttpLoop(AddressPool& addresses);
  // Its transfers must have ended.
  ~HttpLoop();

  // Null on any thread but a loop's.
  static HttpLoop* OfThisThread();
  // These may be called from any thread.
  void Add(HttpRequest request, std::unique_ptr<HttpHandler> handler);
  int load() const { return load_.load(std::memory_order_relaxed); }
  // Ends the transfers that are abandoned or stalled, without waiting for the next review.
  void ReviewNow();

 private:
  struct Arrival {
    HttpRequest request;
    std::unique_ptr<HttpHandler> handler;
  };

  void Run();
  void StartArrivals();
  void Start(HttpTransfer& transfer);
  void Conclude(HttpTransfer& transfer, std::optional<Status> outcome);
  void Disconnect(HttpTransfer& transfer);
  void WaitAndDrive();
  void FinishCompleted();
  void Review();
  std::unique_ptr<HttpTransfer> TransferFor(const HttpRequest& request);
  void CloseIdle(TimePoint now);
  void Finish(CURL* easy, Status status);
  void Wake();
  static int OnSocket(CURL* easy, curl_socket_t socket, int what, void* self, void* watched) noexcept;
  static int OnTimer(CURLM* multi, long milliseconds, void* self) noexcept;

  AddressPool& addresses_;
  const Fd epoll_;
  const Fd wakeup_;
  std::atomic<int> load_ = 0;
  std::atomic<bool> stopping_ = false;
  std::atomic<TimePoint> next_review_ = TimePoint();

  Mutex mutex_;
  std::vector<Arrival> arrivals_ GUARDED_BY(mutex_);

  // The rest belongs to the loop's thread.
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_;
  std::unordered_map<CURL*, std::unique_ptr<HttpTransfer>> active_;
  // The latest last. No list is left empty for long.
  std::map<HttpTransfer::Route, std::deque<std::unique_ptr<HttpTransfer>>, std::less<>> idle_;
  size_t idle_count_ = 0;
  size_t most_active_ = 0;
  std::vector<Arrival> starting_;
  std::vector<char> buffer_;  // For all kept connections, so that it stays in the processor's cache.
  TimePoint timer_ = TimePoint::max();
  std::thread thread_;
};

}  // namespace feedfs
