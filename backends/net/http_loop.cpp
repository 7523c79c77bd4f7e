#include "backends/net/http_loop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <span>
#include <system_error>

#include "base/thread.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr Duration kReviewInterval = 250ms;
// Most servers have closed a connection by then.
constexpr Duration kLongestIdle = 1min;
constexpr size_t kSpareConnections = 64;

constexpr size_t kReceiveBufferSize = 256 * kKiB;

// An event is about a descriptor if it is odd, and otherwise about the transfer with that address.
uint64_t TagOf(int fd) { return 2 * static_cast<uint64_t>(fd) + 1; }

thread_local HttpLoop* running_loop = nullptr;

Status Abandoned() { return {Code::kCancelled, "it is no longer wanted"}; }

// Having given up on one address, libcurl before 8.4 sets no timer to go on to the next.
void DriveAll(CURLM* multi) {
  int running = 0;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  curl_multi_socket_all(multi, &running);
#pragma GCC diagnostic pop
}

}  // namespace

HttpLoop::HttpLoop(AddressPool& addresses)
    : addresses_(addresses),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      wakeup_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      multi_(curl_multi_init(), curl_multi_cleanup),
      buffer_(kReceiveBufferSize) {
  epoll_event event{.events = EPOLLIN, .data = {.u64 = TagOf(wakeup_.get())}};
  if (!epoll_.valid() || !wakeup_.valid() || !multi_ ||
      epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, wakeup_.get(), &event) != 0)
    throw std::system_error(errno, std::system_category(), "cannot set up networking; raise ulimit -n");
  curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, 1L);  // For each transfer's own pool.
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

HttpLoop* HttpLoop::OfThisThread() { return running_loop; }

void HttpLoop::Add(HttpRequest request, std::unique_ptr<HttpHandler> handler) {
  ++load_;
  Lock lock(mutex_);
  arrivals_.push_back({std::move(request), std::move(handler)});
  const bool is_first = arrivals_.size() == 1;
  lock.unlock();
  if (is_first && running_loop != this) Wake();
}

void HttpLoop::ReviewNow() {
  next_review_ = TimePoint();
  Wake();
}

void HttpLoop::Wake() { eventfd_write(wakeup_.get(), 1); }

void HttpLoop::Run() {
  running_loop = this;
  while (!stopping_) {
    WaitAndDrive();
    FinishCompleted();
    Review();
    StartArrivals();
  }
}

void HttpLoop::StartArrivals() {
  // One that fails here may bring another.
  for (Lock lock(mutex_); !arrivals_.empty(); lock.lock()) {
    starting_.swap(arrivals_);
    lock.unlock();
    for (auto& [request, handler] : starting_) {
      std::unique_ptr<HttpTransfer> transfer = TransferFor(request);
      CURL* easy = transfer->easy();
      const bool abandoned = handler->is_abandoned();
      transfer->Begin(std::move(request), std::move(handler));
      active_.emplace(easy, std::move(transfer));
      most_active_ = std::max(most_active_, active_.size());
      if (abandoned) {
        Finish(easy, Abandoned());
      } else {
        Start(*active_.at(easy));
      }
    }
    starting_.clear();
  }
}

void HttpLoop::Start(HttpTransfer& transfer) {
  if (transfer.connection()) return Conclude(transfer, transfer.Send());
  if (const CURLMcode code = curl_multi_add_handle(multi_.get(), transfer.easy()); code != CURLM_OK)
    Finish(transfer.easy(), UnreachableError(curl_multi_strerror(code)));
}

// Of a kept connection.
void HttpLoop::Conclude(HttpTransfer& transfer, std::optional<Status> outcome) {
  if (!outcome) return;
  if (!transfer.is_idle() && !transfer.connection()->was_stale())
    return Finish(transfer.easy(), *std::move(outcome));
  Disconnect(transfer);
  if (!transfer.is_idle()) Start(transfer);
}

void HttpLoop::Disconnect(HttpTransfer& transfer) {
  transfer.Disconnect();
  curl_multi_remove_handle(multi_.get(), transfer.easy());
}

std::unique_ptr<HttpTransfer> HttpLoop::TransferFor(const HttpRequest& request) {
  const auto route = HttpTransfer::RouteOf(request);
  std::unique_ptr<HttpTransfer> transfer;
  if (const auto found = idle_.find(route); found != idle_.end() && !found->second.empty()) {
    transfer = std::move(found->second.back());
    found->second.pop_back();
    --idle_count_;
    return transfer;
  }
  // Requests to ever new hosts would leave ever more connections.
  if (idle_count_ + active_.size() >= most_active_ + kSpareConnections) {
    const auto any = std::ranges::find_if(idle_, [](const auto& item) { return !item.second.empty(); });
    any->second.pop_front();
    --idle_count_;
  }
  return std::make_unique<HttpTransfer>(
      HttpTransfer::Route{route.options, std::string(route.origin), route.is_kept}, addresses_);
}

void HttpLoop::CloseIdle(TimePoint now) {
  for (auto& [route, transfers] : idle_) {
    for (; !transfers.empty() && now - transfers.front()->last_progress() > kLongestIdle; --idle_count_)
      transfers.pop_front();
  }
  std::erase_if(idle_, [](const auto& item) { return item.second.empty(); });
}

void HttpLoop::WaitAndDrive() {
  TimePoint due = timer_;
  if (!active_.empty() || idle_count_ > 0)
    due = std::min(due, next_review_.load() + (active_.empty() ? kLongestIdle : Duration()));
  int timeout = -1;
  if (due != TimePoint::max()) {
    const Duration left = std::max(Duration::zero(), due - Clock::now());
    timeout = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
  }
  std::array<epoll_event, 64> events{};
  const int ready = epoll_wait(epoll_.get(), events.data(), events.size(), timeout);
  int running = 0;
  for (const epoll_event& event : std::span(events).first(std::max(ready, 0))) {
    if (event.data.u64 % 2 == 0) {
      auto& transfer = *static_cast<HttpTransfer*>(event.data.ptr);
      Conclude(transfer, transfer.Advance(buffer_));
      continue;
    }
    const auto fd = static_cast<int>(event.data.u64 / 2);
    if (fd == wakeup_.get()) {
      eventfd_t ignored = 0;
      eventfd_read(wakeup_.get(), &ignored);
      continue;
    }
    int mask = 0;
    if ((event.events & (EPOLLIN | EPOLLHUP | EPOLLERR)) != 0) mask |= CURL_CSELECT_IN;
    if ((event.events & EPOLLOUT) != 0) mask |= CURL_CSELECT_OUT;
    curl_multi_socket_action(multi_.get(), fd, mask, &running);
  }
  if (Clock::now() >= timer_) {
    // libcurl does not announce a timer again if it still holds, as when the two clocks disagree slightly.
    timer_ = active_.empty() ? TimePoint::max() : Clock::now() + 10ms;
    curl_multi_socket_action(multi_.get(), CURL_SOCKET_TIMEOUT, 0, &running);
  }
}

void HttpLoop::FinishCompleted() {
  int left = 0;
  while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &left)) {
    HttpTransfer& transfer = *active_.at(message->easy_handle);
    if (transfer.route().is_kept && message->data.result == CURLE_OK) {
      transfer.Connect(epoll_.get(), reinterpret_cast<uintptr_t>(&transfer));
      Start(transfer);
    } else {
      Finish(transfer.easy(), transfer.Explain(message->data.result));
    }
  }
}

void HttpLoop::Review() {
  const TimePoint now = Clock::now();
  if (now < next_review_.load()) return;
  next_review_ = now + kReviewInterval;
  CloseIdle(now);
  std::vector<CURL*> stalled;
  std::vector<CURL*> abandoned;
  bool is_between_addresses = false;
  for (const auto& [easy, transfer] : active_) {
    if (transfer->is_abandoned()) {
      abandoned.push_back(easy);
    } else if (now - transfer->last_progress() > transfer->stall_timeout()) {
      stalled.push_back(easy);
    } else if (!transfer->connection() && now - transfer->last_progress() > transfer->stall_timeout() / 2) {
      is_between_addresses = true;
    }
  }
  for (CURL* easy : abandoned) Finish(easy, Abandoned());
  for (CURL* easy : stalled) {
    Finish(easy,
           UnreachableError("nothing arrived for " + FormatDuration(active_.at(easy)->stall_timeout())));
  }
  if (is_between_addresses) DriveAll(multi_.get());
  FinishCompleted();
}

void HttpLoop::Finish(CURL* easy, Status status) {
  std::unique_ptr<HttpTransfer> transfer = std::move(active_.extract(easy).mapped());
  if (!transfer->connection() || !transfer->connection()->is_reusable()) Disconnect(*transfer);
  --load_;
  transfer->Finish(std::move(status));
  idle_[transfer->route()].push_back(std::move(transfer));
  ++idle_count_;
}

int HttpLoop::OnSocket(CURL*, curl_socket_t socket, int what, void* self, void* watched) noexcept {
  auto& loop = *static_cast<HttpLoop*>(self);
  if (what == CURL_POLL_REMOVE) {
    epoll_ctl(loop.epoll_.get(), EPOLL_CTL_DEL, socket, nullptr);
    return 0;
  }
  epoll_event event{.events = 0, .data = {.u64 = TagOf(socket)}};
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
