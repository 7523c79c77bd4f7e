#include "backends/net/http_loop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <span>
#include <system_error>

#include "base/thread.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr Duration kStallCheckInterval = 250ms;
// libcurl's default follows the number of transfers, and so closes connections between bursts.
constexpr long kMaxIdleConnections = 1024;

}  // namespace

HttpLoop::HttpLoop(const HttpOptions& options)
    : options_(options),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      wakeup_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      tls_sessions_(curl_share_init(), curl_share_cleanup),
      multi_(curl_multi_init(), curl_multi_cleanup) {
  epoll_event event{.events = EPOLLIN, .data = {.fd = wakeup_.get()}};
  if (!epoll_.valid() || !wakeup_.valid() || !tls_sessions_ || !multi_ ||
      epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, wakeup_.get(), &event) != 0)
    throw std::system_error(errno, std::system_category(), "cannot set up networking; raise ulimit -n");
  curl_share_setopt(tls_sessions_.get(), CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
  curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, kMaxIdleConnections);
  curl_multi_setopt(multi_.get(), CURLMOPT_PIPELINING, static_cast<long>(CURLPIPE_NOTHING));
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETFUNCTION, &OnSocket);
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_.get(), CURLMOPT_TIMERFUNCTION, &OnTimer);
  curl_multi_setopt(multi_.get(), CURLMOPT_TIMERDATA, this);
  thread_ = StartThread("feedfs-http", [this] { Run(); });
}

HttpLoop::~HttpLoop() {
  stopping_ = true;
  Wake();
  thread_.join();
}

void HttpLoop::Add(HttpRequest request, std::unique_ptr<HttpHandler> handler) {
  ++load_;
  const Lock lock(mutex_);
  arrivals_.push_back({std::move(request), std::move(handler)});
  if (arrivals_.size() == 1) Wake();
}

void HttpLoop::Wake() { eventfd_write(wakeup_.get(), 1); }

void HttpLoop::Run() {
  while (!stopping_) {
    WaitAndDrive();
    FinishCompleted();
    FinishStalled();
  }
  StartArrivals();
  while (!active_.empty()) Finish(active_.begin()->first, Stopping());
}

void HttpLoop::StartArrivals() {
  eventfd_t ignored = 0;
  eventfd_read(wakeup_.get(), &ignored);
  std::vector<Arrival> arrivals;
  {
    const Lock lock(mutex_);
    arrivals.swap(arrivals_);
  }
  for (Arrival& arrival : arrivals) {
    if (idle_.empty()) idle_.push_back(std::make_unique<HttpTransfer>(options_, tls_sessions_.get()));
    CURL* easy = idle_.back()->easy();
    idle_.back()->Begin(std::move(arrival.request), std::move(arrival.handler));
    active_.emplace(easy, std::move(idle_.back()));
    idle_.pop_back();
    if (const CURLMcode code = curl_multi_add_handle(multi_.get(), easy); code != CURLM_OK)
      Finish(easy, UnreachableError(curl_multi_strerror(code)));
  }
}

void HttpLoop::WaitAndDrive() {
  const TimePoint due = active_.empty() ? timer_ : std::min(timer_, next_stall_check_);
  int timeout = -1;
  if (due != TimePoint::max()) {
    const Duration left = std::max(Duration::zero(), due - Clock::now());
    timeout = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
  }
  std::array<epoll_event, 64> events{};
  const int ready = epoll_wait(epoll_.get(), events.data(), events.size(), timeout);
  int running = 0;
  for (const epoll_event& event : std::span(events).first(std::max(ready, 0))) {
    if (event.data.fd == wakeup_.get()) {
      StartArrivals();
      continue;
    }
    int mask = 0;
    if ((event.events & (EPOLLIN | EPOLLHUP | EPOLLERR)) != 0) mask |= CURL_CSELECT_IN;
    if ((event.events & EPOLLOUT) != 0) mask |= CURL_CSELECT_OUT;
    curl_multi_socket_action(multi_.get(), event.data.fd, mask, &running);
  }
  if (Clock::now() >= timer_) {
    // libcurl does not announce a timer again if it still holds, as when the two clocks disagree slightly.
    timer_ = active_.empty() ? TimePoint::max() : Clock::now() + 10ms;
    curl_multi_socket_action(multi_.get(), CURL_SOCKET_TIMEOUT, 0, &running);
  }
}

void HttpLoop::FinishCompleted() {
  int left = 0;
  while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &left))
    Finish(message->easy_handle, active_.at(message->easy_handle)->Explain(message->data.result));
}

void HttpLoop::FinishStalled() {
  const TimePoint now = Clock::now();
  if (now < next_stall_check_) return;
  next_stall_check_ = now + kStallCheckInterval;
  std::vector<CURL*> stalled;
  std::vector<CURL*> abandoned;
  for (const auto& [easy, transfer] : active_) {
    if (transfer->is_abandoned()) {
      abandoned.push_back(easy);
    } else if (now - transfer->last_progress() > transfer->stall_timeout()) {
      stalled.push_back(easy);
    }
  }
  for (CURL* easy : abandoned) Finish(easy, {Code::kCancelled, "it is no longer wanted"});
  for (CURL* easy : stalled) {
    Finish(easy,
           UnreachableError("nothing arrived for " + FormatDuration(active_.at(easy)->stall_timeout())));
  }
}

void HttpLoop::Finish(CURL* easy, Status status) {
  curl_multi_remove_handle(multi_.get(), easy);
  idle_.push_back(std::move(active_.extract(easy).mapped()));
  --load_;
  idle_.back()->Finish(std::move(status));
}

int HttpLoop::OnSocket(CURL*, curl_socket_t socket, int what, void* self, void* watched) noexcept {
  auto& loop = *static_cast<HttpLoop*>(self);
  if (what == CURL_POLL_REMOVE) {
    epoll_ctl(loop.epoll_.get(), EPOLL_CTL_DEL, socket, nullptr);
    return 0;
  }
  epoll_event event{.events = 0, .data = {.fd = socket}};
  if ((what & CURL_POLL_IN) != 0) event.events |= EPOLLIN;
  if ((what & CURL_POLL_OUT) != 0) event.events |= EPOLLOUT;
  // libcurl may close a socket unannounced, which takes it out of the set, and then reuse its number.
  if (watched == nullptr || epoll_ctl(loop.epoll_.get(), EPOLL_CTL_MOD, socket, &event) != 0) {
    epoll_ctl(loop.epoll_.get(), EPOLL_CTL_ADD, socket, &event);
    curl_multi_assign(loop.multi_.get(), socket, self);
  }
  return 0;
}

int HttpLoop::OnTimer(CURLM*, long milliseconds, void* self) noexcept {
  static_cast<HttpLoop*>(self)->timer_ =
      milliseconds < 0 ? TimePoint::max() : Clock::now() + std::chrono::milliseconds(milliseconds);
  return 0;
}

}  // namespace feedfs
