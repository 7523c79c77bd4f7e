#include "backends/net/http_client.h"

#include <curl/curl.h>
#include <strings.h>

#include <algorithm>
#include <set>
#include <span>
#include <system_error>

#include "backends/net/http_loop.h"
#include "base/cores.h"
#include "base/text.h"

namespace feedfs {
namespace {

// Fewer transfers than this are not worth another thread.
constexpr int kLightLoad = 8;
constexpr Duration kAfterFailedStart = 10s;

}  // namespace

const HttpOptions* HttpOptions::Interned() const {
  static Mutex mutex;
  static auto* const all = new std::set<HttpOptions>();
  HttpOptions options = *this;
  for (const std::string& each : {proxy, GetEnv("http_proxy"), GetEnv("https_proxy"), GetEnv("HTTPS_PROXY"),
                                  GetEnv("all_proxy"), GetEnv("ALL_PROXY")}) {
    options.has_proxy = options.has_proxy || !each.empty();
    options.has_tls_proxy = options.has_tls_proxy || ToLower(each).starts_with("https:");
  }
  const Lock lock(mutex);
  return &*all->insert(std::move(options)).first;
}

bool HttpRequest::HasHeader(std::string_view start) const {
  return std::ranges::any_of(headers, [&](const std::string& line) { return line.starts_with(start); });
}

std::optional<std::string_view> HttpHead::Find(std::string_view name) const {
  for (std::string_view rest = lines; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    if (line.size() > name.size() && line[name.size()] == ':' &&
        strncasecmp(line.data(), name.data(), name.size()) == 0) {
      return Trim(line.substr(name.size() + 1));
    }
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
  }
  return std::nullopt;
}

bool HttpHead::MarksItsEnd() const {
  return Find("content-length") || ToLower(Find("transfer-encoding").value_or("")).ends_with("chunked");
}

std::shared_ptr<HttpClient> HttpClient::Shared() {
  static Mutex mutex;
  static std::weak_ptr<HttpClient> current;
  const Lock lock(mutex);
  std::shared_ptr<HttpClient> client = current.lock();
  if (!client) current = client = std::make_shared<HttpClient>();
  return client;
}

HttpClient::HttpClient() : loops_(UsableCores()) {}
HttpClient::~HttpClient() = default;

Status HttpClient::Start() { return started_ > 0 ? Status() : AddLoop(0); }

Status HttpClient::AddLoop(size_t number) try {
  [[maybe_unused]] static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  const Lock lock(growing_);
  if (started_ != number) return {};
  loops_[number] = std::make_unique<HttpLoop>(addresses_);
  ++started_;
  return {};
} catch (const std::system_error& error) {
  no_more_until_ = Clock::now() + kAfterFailedStart;
  return IoError(error.what());
}

HttpLoop& HttpClient::ChooseLoop() {
  const size_t count = started_;
  // A request that follows on a reply stays on its thread, which needs no waking and has the connection. The
  // others are compared with in turn.
  thread_local size_t turn = 0;
  if (HttpLoop* own = HttpLoop::OfThisThread()) {
    const int other = loops_[++turn % count]->load();
    if (own->load() < kLightLoad || (count == loops_.size() && own->load() <= other + other / 4)) return *own;
  }
  HttpLoop* least = loops_[0].get();
  for (const auto& loop : std::span(loops_).first(count)) {
    if (loop->load() < kLightLoad) return *loop;
    if (loop->load() < least->load()) least = loop.get();
  }
  const bool grown = count < loops_.size() && Clock::now() >= no_more_until_.load() && AddLoop(count).ok();
  return grown ? *loops_[count] : *least;
}

void HttpClient::Send(HttpRequest request, std::unique_ptr<HttpHandler> handler) {
  ChooseLoop().Add(std::move(request), std::move(handler));
}

void HttpClient::EndAbandoned() {
  for (const auto& loop : std::span(loops_).first(started_)) loop->ReviewNow();
}

}  // namespace feedfs
