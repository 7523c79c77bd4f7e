#include "daemon/metrics_server.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <netdb.h>

#include <array>
#include <cerrno>

#include "base/text.h"
#include "base/thread.h"

namespace feedfs {
namespace {

constexpr unsigned kMostScrapers = 32;
constexpr unsigned kIdleScraperSeconds = 10;

MHD_Result AnswerScrape(void* producer, MHD_Connection* connection, const char* path, const char* method,
                        const char*, const char*, size_t*, void**) noexcept {
  unsigned status = MHD_HTTP_NOT_FOUND;
  std::string body;
  try {
    const std::string_view verb = method;
    if (std::string_view(path) == "/metrics")
      status = verb == "GET" || verb == "HEAD" ? MHD_HTTP_OK : MHD_HTTP_METHOD_NOT_ALLOWED;
    body = status == MHD_HTTP_OK ? (*static_cast<MetricsServer::Producer*>(producer))()
                                 : "There is only GET /metrics.\n";
  } catch (const std::exception&) {
    return MHD_NO;
  }
  MHD_Response* response = MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY);
  if (response == nullptr) return MHD_NO;
  MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
  const MHD_Result result = MHD_queue_response(connection, status, response);
  MHD_destroy_response(response);
  return result;
}

std::string UrlOfSocket(const Fd& socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  getnameinfo(reinterpret_cast<sockaddr*>(&address), size, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  const std::string name = address.ss_family == AF_INET6 ? fmt::format("[{}]", host.data()) : host.data();
  return fmt::format("http://{}:{}/metrics", name, port.data());
}

}  // namespace

Result<MetricsSocket> MetricsSocket::Listen(const std::string& address) {
  const size_t colon = address.rfind(':');
  std::string host = colon == std::string::npos ? "127.0.0.1" : address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string port = address.substr(colon + 1);
  const addrinfo hints{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (ParseUnsigned(port).value_or(UINT64_MAX) > UINT16_MAX ||
      getaddrinfo(host.empty() ? nullptr : host.c_str(), port.c_str(), &hints, &found) != 0) {
    return InvalidError("--metrics {} is no address; give a port, such as 9464, or HOST:PORT", address);
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owned(found, freeaddrinfo);
  Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  if (!socket.valid() || setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(socket.get(), kMostScrapers) != 0) {
    return ErrnoStatus(errno, "cannot serve metrics on " + address)
        .Wrap("", "; choose another address for --metrics");
  }
  std::string url = UrlOfSocket(socket);
  return MetricsSocket{std::move(socket), std::move(url)};
}

Result<std::unique_ptr<MetricsServer>> MetricsServer::Start(const MetricsSocket& listener, Producer produce) {
  std::unique_ptr<MetricsServer> server(new MetricsServer(std::move(produce)));
  // The library's thread takes its blocked signals from the one that starts it. It closes its socket.
  StartThread("feedfs-metrics", [&] {
    server->daemon_ =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr, AnswerScrape,
                         &server->produce_, MHD_OPTION_LISTEN_SOCKET,
                         fcntl(listener.socket.get(), F_DUPFD_CLOEXEC, 0), MHD_OPTION_CONNECTION_LIMIT,
                         kMostScrapers, MHD_OPTION_CONNECTION_TIMEOUT, kIdleScraperSeconds, MHD_OPTION_END);
  }).join();
  if (server->daemon_ == nullptr) return IoError("cannot serve metrics; leave out --metrics");
  return server;
}

MetricsServer::~MetricsServer() {
  if (daemon_ != nullptr) MHD_stop_daemon(daemon_);
}

}  // namespace feedfs
