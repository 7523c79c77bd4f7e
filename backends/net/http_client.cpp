#include "backends/net/http_client.h"

#include <curl/curl.h>
#include <strings.h>

#include <algorithm>
#include <system_error>

#include "backends/net/http_loop.h"
#include "base/cores.h"
#include "base/text.h"

namespace feedfs {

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

HttpClient::HttpClient(HttpOptions options) : options_(std::move(options)) {}

HttpClient::~HttpClient() { Stop(); }

Status HttpClient::Start() {
  if (started_) return {};
  const Lock lock(mutex_);
  if (stopped_ || started_) return {};
  [[maybe_unused]] static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  try {
    // TLS runs on the loop's thread, so one loop would cap the throughput at one core's.
    while (loops_.size() < std::clamp<size_t>(UsableCores(), 2, 8))
      loops_.push_back(std::make_unique<HttpLoop>(options_));
  } catch (const std::system_error& error) {
    if (loops_.empty()) return IoError(error.what());
  }
  started_ = true;
  return {};
}

void HttpClient::Send(HttpRequest request, std::unique_ptr<HttpHandler> handler) {
  Lock lock(mutex_);
  if (stopped_) {
    lock.unlock();
    return handler->OnDone({}, Stopping());
  }
  const auto least_busy = std::ranges::min_element(loops_, {}, [](const auto& loop) { return loop->load(); });
  (*least_busy)->Add(std::move(request), std::move(handler));
}

void HttpClient::Stop() {
  std::vector<std::unique_ptr<HttpLoop>> ended_after_unlocking;
  const Lock lock(mutex_);
  stopped_ = true;
  ended_after_unlocking.swap(loops_);
}

}  // namespace feedfs
