// A far-away bucket on loopback, cheap enough to share two cores with the loader under test.
//
//   origin DIR DELAY_MS [CONNECTION_MB_PER_S [NAME=VALUE...]]
//
// Each folder of DIR is a bucket. Prints its port, then serves S3's ListObjects (v1, v2), HEAD and GET
// with Range and If-Match, path style, ignoring signatures; and GCS's JSON for a listing or an object.
// Every reply waits DELAY_MS, a new connection's first reply twice that. GET /-/stats returns the
// counts; `repeats` are GETs of an object's first byte after the first, which /-/stats?reset forgets.
//
//   link=MB_PER_S  The objects of all connections queue for it, each whole. Headers and listings are free.
//   pem=FILE       It speaks TLS, with this key and its certificate.
//   close=N        It closes a connection after N replies.
//   prefix=N       It answers SlowDown beyond N GETs a second in one folder.
//   tail=ALPHA     Delays have a Pareto distribution, with DELAY_MS as their median.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <queue>
#include <random>
#include <string>
#include <unordered_map>

#include "store.h"

namespace {
using Clock = std::chrono::steady_clock;
using std::string;

struct Connection : origin::Reply {
  uint64_t serial = 0;
  string in;
  uint64_t replies = 0;
  bool busy = false, waiting = false;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls{nullptr, SSL_free};
};
struct Timer {
  Clock::time_point due;
  int fd;
  uint64_t serial;
  bool operator<(const Timer& other) const { return due > other.due; }
};

std::unique_ptr<origin::Store> store;
std::chrono::microseconds delay;
double bytes_per_us = 0;  // per connection; 0 is unlimited
double link_bytes_per_us = 0;
Clock::time_point link_free_at;
uint64_t close_after = 0;
double tail_alpha = 0;
std::unordered_map<int, Connection> connections;
std::priority_queue<Timer> timers;

void wake_after(int fd, Connection& c, std::chrono::microseconds wait) {
  c.waiting = true;
  timers.push({Clock::now() + wait, fd, c.serial});
}

std::chrono::microseconds queue_for_link(off_t bytes) {
  if (link_bytes_per_us == 0 || bytes == 0) return {};
  const Clock::time_point now = Clock::now();
  link_free_at =
      std::max(link_free_at, now) + std::chrono::microseconds(static_cast<long>(bytes / link_bytes_per_us));
  return std::chrono::ceil<std::chrono::microseconds>(link_free_at - now);
}

std::chrono::microseconds next_delay() {
  static std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): every run is to be alike.
  if (tail_alpha == 0) return delay;
  const double chance = 1 - std::generate_canonical<double, 53>(random);
  return std::chrono::duration_cast<std::chrono::microseconds>(delay * std::pow(2 * chance, -1 / tail_alpha));
}

// As a system call would say it.
ssize_t tls_result(const Connection& c, int result) {
  if (result > 0) return result;
  const int error = SSL_get_error(c.tls.get(), result);
  ERR_clear_error();
  errno = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? EAGAIN : EIO;
  return -1;
}

ssize_t receive(int fd, Connection& c, char* buffer, int size) {
  return c.tls ? tls_result(c, SSL_read(c.tls.get(), buffer, size)) : read(fd, buffer, size);
}

ssize_t send_head(int fd, Connection& c) {
  if (!c.tls) return send(fd, c.head.data(), c.head.size(), c.left > 0 ? MSG_MORE : 0);
  return tls_result(c, SSL_write(c.tls.get(), c.head.data(), static_cast<int>(c.head.size())));
}

ssize_t send_body(int fd, Connection& c) {
  static char buffer[1 << 20];
  const off_t size = std::min<off_t>(c.left, sizeof buffer);
  if (!c.tls) return sendfile(fd, c.file, &c.offset, size);
  if (pread(c.file, buffer, size, c.offset) != size) return 0;
  const ssize_t sent = tls_result(c, SSL_write(c.tls.get(), buffer, static_cast<int>(size)));
  c.offset += std::max<ssize_t>(sent, 0);
  return sent;
}

// Moves a connection on as far as its socket and its timers allow; false once it is dead.
bool pump(int fd, Connection& c) {
  while (!c.waiting) {
    if (!c.busy) {
      const size_t end = c.in.find("\r\n\r\n");
      if (end == string::npos) return true;
      static_cast<origin::Reply&>(c) = store->Answer(c.in.substr(0, end + 2));
      c.in.erase(0, end + 4);
      c.busy = true;
      if (++c.replies == close_after) c.head.insert(c.head.find("\r\n"), "\r\nConnection: close");
      if (c.replies == 1 && c.tls && SSL_session_reused(c.tls.get()) == 1) ++store->counts().resumed;
      wake_after(fd, c, next_delay() + (c.replies == 1 ? delay : 0 * delay) + queue_for_link(c.left));
    } else if (!c.head.empty()) {
      const ssize_t sent = send_head(fd, c);
      if (sent < 0) return errno == EAGAIN;
      c.head.erase(0, sent);
    } else if (c.left > 0) {
      const ssize_t sent = send_body(fd, c);
      if (sent <= 0) return sent < 0 && errno == EAGAIN;
      c.left -= sent;
      store->counts().bytes += sent;
      if (bytes_per_us > 0)
        wake_after(fd, c, std::chrono::microseconds(static_cast<long>(sent / bytes_per_us)));
    } else {
      if (c.file >= 0) close(c.file);
      c.file = -1;
      c.busy = false;
      if (c.replies == close_after) return false;
    }
  }
  return true;
}

void drop(int fd) {
  if (connections[fd].file >= 0) close(connections[fd].file);
  connections.erase(fd);
  close(fd);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3)
    return std::fputs("usage: origin DIR DELAY_MS [CONNECTION_MB_PER_S [NAME=VALUE...]]\n", stderr), 2;
  delay = std::chrono::microseconds(static_cast<long>(std::stod(argv[2]) * 1000));
  if (argc > 3) bytes_per_us = std::stod(argv[3]);
  std::map<string, string> options = {
      {"link", "0"}, {"close", "0"}, {"prefix", "0"}, {"tail", "0"}, {"pem", ""}};
  for (int i = 4; i < argc; ++i) {
    const string option = argv[i], name = option.substr(0, option.find('='));
    if (!options.contains(name))
      return std::fprintf(stderr, "origin: no option is called %s\n", name.c_str()), 2;
    options[name] = option.substr(name.size() + 1);
  }
  link_bytes_per_us = std::stod(options["link"]);
  close_after = std::stoul(options["close"]);
  tail_alpha = std::stod(options["tail"]);
  const char* const pem = options["pem"].c_str();
  SSL_CTX* const tls = *pem != 0 ? SSL_CTX_new(TLS_server_method()) : nullptr;
  if (tls != nullptr && (SSL_CTX_use_certificate_chain_file(tls, pem) != 1 ||
                         SSL_CTX_use_PrivateKey_file(tls, pem, SSL_FILETYPE_PEM) != 1))
    return ERR_print_errors_fp(stderr), 1;
  if (tls != nullptr) SSL_CTX_set_ciphersuites(tls, "TLS_AES_128_GCM_SHA256");
  (void)std::signal(SIGPIPE, SIG_IGN);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  store = std::make_unique<origin::Store>(std::filesystem::canonical(argv[1]), std::stod(options["prefix"]));

  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), poller = epoll_create1(0), one = 1;
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t length = sizeof address;
  if (bind(listener, reinterpret_cast<sockaddr*>(&address), length) != 0 || listen(listener, 4096) != 0)
    return std::perror("listen"), 1;
  getsockname(listener, reinterpret_cast<sockaddr*>(&address), &length);
  std::printf("%d\n", ntohs(address.sin_port));
  (void)std::fflush(stdout);
  const auto watch = [&](int fd, uint32_t events) {
    epoll_event event{events, {.fd = fd}};
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
  };
  watch(listener, EPOLLIN);

  while (true) {
    const long wait =
        timers.empty()
            ? -1
            : std::max<long>(
                  0, std::chrono::ceil<std::chrono::milliseconds>(timers.top().due - Clock::now()).count());
    epoll_event events[256];
    const int ready = epoll_wait(poller, events, 256, static_cast<int>(wait));
    for (int i = 0; i < ready; ++i) {
      int fd = events[i].data.fd;
      if (fd == listener) {
        while ((fd = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK)) >= 0) {
          setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &one, sizeof one);
          connections[fd].serial = ++store->counts().connections;
          if (tls != nullptr) {
            connections[fd].tls.reset(SSL_new(tls));
            SSL_set_fd(connections[fd].tls.get(), fd);
            SSL_set_accept_state(connections[fd].tls.get());
          }
          watch(fd, EPOLLIN | EPOLLOUT | EPOLLET);
        }
        continue;
      }
      Connection& c = connections[fd];
      char buffer[16384];
      ssize_t got = 0;
      while ((got = receive(fd, c, buffer, sizeof buffer)) > 0) c.in.append(buffer, got);
      if (got == 0 || errno != EAGAIN || !pump(fd, c)) drop(fd);
    }
    while (!timers.empty() && timers.top().due <= Clock::now()) {
      const Timer timer = timers.top();
      timers.pop();
      const auto it = connections.find(timer.fd);
      if (it == connections.end() || it->second.serial != timer.serial) continue;
      it->second.waiting = false;
      if (!pump(timer.fd, it->second)) drop(timer.fd);
    }
  }
}
