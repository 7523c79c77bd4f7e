#include "backends/net/transport.h"

#include <fcntl.h>

#include <algorithm>

#include "backends/net/dates.h"
#include "base/await.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr size_t kMaxSlowSubjects = 4096;
constexpr size_t kMaxErrorBodySize = 64 * kKiB;
constexpr size_t kMaxQuotedSize = 600;
constexpr int kMaxRedirects = 20;
constexpr uint64_t kLongestPauseSeconds = 3600;

class Collector : public ReplyHandler {
 public:
  explicit Collector(std::function<void(Result<Reply>)> done) : done_(std::move(done)) {}

  Status OnHead(const HttpHead& head) override {
    reply_.head = head;
    return {};
  }
  Status OnBody(std::string_view bytes) override {
    if (reply_.body.append(bytes).size() <= kMaxReplySize) return {};
    return InvalidError("a page is larger than " + FormatSize(kMaxReplySize) + "; check the address");
  }
  void OnDone(Status status) override {
    done_(status.ok() ? Result<Reply>(std::move(reply_)) : Result<Reply>(std::move(status)));
  }

 private:
  const std::function<void(Result<Reply>)> done_;
  Reply reply_;
};

// In seconds. A quota is written as: RateLimit: "resolvers";r=REMAINING;t=SECONDS.
uint64_t PauseAskedFor(const HttpHead& head) {
  Fields quota;
  for (const std::string_view field : Split(head.Find("ratelimit").value_or(""), ';')) {
    const auto [name, value] = SplitAt(Trim(field), '=');
    quota.emplace(name, value);
  }
  const std::optional<uint64_t> reset = ParseUnsigned(quota["t"]);
  // It comes with every reply, and so is not the reason for each 429.
  if (reset && (quota["r"] == "0" || (head.status == 429 && quota["r"].empty())))
    return std::min(*reset, kLongestPauseSeconds) + 1;
  const std::string_view after = head.Find("retry-after").value_or("0");
  if (head.status != 429 && head.status != 503) return 0;
  return std::min(kLongestPauseSeconds,
                  ParseUnsigned(after).value_or(Excess(ParseHttpTime(after), time(nullptr))));
}

}  // namespace

// One hop of a request.
class Transport::Exchange : public HttpHandler {
 public:
  Exchange(Transport& transport, Request sent, std::unique_ptr<ReplyHandler> receiver, int redirects)
      : request(std::move(sent)), handler(std::move(receiver)), transport_(transport), redirects_(redirects) {
    const Lock lock(transport_.mutex_);
    ++transport_.exchanges_;
  }
  ~Exchange() override {
    handler.reset();
    const Lock lock(transport_.mutex_);
    if (--transport_.exchanges_ == 0) transport_.idle_.notify_all();
  }

  HttpRequest Begin() {
    subject_ = HashTo64(request.http.url);
    timeout_ = transport_.TimeoutFor(subject_);
    sent_at_ = Clock::now();
    // A redirect needs the request again.
    HttpRequest http =
        request.redirects == Request::Redirects::kRefuse ? std::move(request.http) : request.http;
    http.headers.insert(http.headers.end(), request.private_headers.begin(), request.private_headers.end());
    if (http.stall_timeout == Duration::zero()) http.stall_timeout = timeout_;
    http.options = transport_.options_;
    http.is_for_store = request.connections == 0 && http.expected_size > 0;
    return http;
  }

  bool OnHead(const HttpHead& head) override {
    if (const uint64_t pause = gate.empty() ? 0 : PauseAskedFor(head); pause > 0)
      transport_.gates_->Pause(gate, std::chrono::seconds(pause));
    accepted_ = head.status / 100 == 2;
    const auto location = head.status / 100 == 3 ? head.Find("location") : std::nullopt;
    if (location && request.redirects != Request::Redirects::kRefuse) NoteRedirect(head, *location);
    if (!accepted_) return true;
    transport_.has_succeeded_ = true;
    verdict_ = handler->OnHead(head);
    return verdict_.ok();
  }

  bool OnBody(std::string_view bytes) override {
    if (!accepted_) return error_body_.append(bytes).size() < kMaxErrorBodySize;
    verdict_ = handler->OnBody(bytes);
    return verdict_.ok();
  }

  void OnDone(const HttpHead& head, Status status) override {
    if (status.code() == Code::kCancelled && transport_.stopping_) status = Stopping();
    if (head.status == 0 && Clock::now() - sent_at_ >= timeout_) transport_.NoteSilence(subject_, timeout_);
    if (!gate.empty()) transport_.gates_->Leave(gate);
    if (!next_url_.empty()) {
      request.http.url = next_url_;
      return transport_.Launch(
          std::make_unique<Exchange>(transport_, std::move(request), std::move(handler), redirects_ + 1));
    }
    // A refusal that was cut short may have lost the code that marks it as transient.
    if (!accepted_ && head.status != 0 && !status.transient()) status = request.explain(head, error_body_);
    handler->OnDone(verdict_.ok() ? std::move(status) : std::move(verdict_));
  }

  bool is_abandoned() const override { return transport_.stopping_ || handler->is_abandoned(); }

  void Fail(Status status) {
    sent_at_ = Clock::now();
    OnDone({}, std::move(status));
  }

  Request request;
  std::unique_ptr<ReplyHandler> handler;
  std::string gate;  // The one that it has entered, if any.

 private:
  void NoteRedirect(const HttpHead& head, std::string_view location) {
    const std::optional<Url> here = Url::Parse(head.url);
    const std::optional<Url> next = here ? here->Follow(location) : std::nullopt;
    if (!next || redirects_ == kMaxRedirects) {
      verdict_ = IoError(next ? "the server redirects in a circle, as it may if it wants a cookie; give "
                                "that with --header"
                              : "the server redirects to what is no HTTP URL; check the address");
      return;
    }
    if (next->origin() != here->origin()) {
      request.private_headers.clear();
      accepted_ = request.redirects == Request::Redirects::kWithinOrigin;
    }
    if (!accepted_) next_url_ = next->ToString();
  }

  Transport& transport_;
  const int redirects_;
  uint64_t subject_ = 0;
  Duration timeout_ = Duration::max();
  TimePoint sent_at_;
  bool accepted_ = false;
  std::string next_url_;
  std::string error_body_;
  Status verdict_;
};

std::unique_ptr<ReplyHandler> CollectReply(std::function<void(Result<Reply>)> done) {
  return std::make_unique<Collector>(std::move(done));
}

Result<Reply> AwaitReply(const std::function<void(std::unique_ptr<ReplyHandler>)>& send) {
  return Await<Result<Reply>>([&](auto done) { send(CollectReply(std::move(done))); });
}

std::string CauseOf(const HttpHead& head, std::string_view code, std::string_view said) {
  said = Trim(said).substr(0, kMaxQuotedSize);
  return fmt::format("HTTP {}{}{}{}", head.status, code.empty() ? "" : " ", code.substr(0, kMaxQuotedSize),
                     said.empty() ? "" : fmt::format(" ({})", WithSecretsStarred(std::string(said))));
}

Status PassingFault(const HttpHead& head, std::string_view code, std::string_view said) {
  if (head.status == 429 || head.status == 503) return {Code::kThrottled, CauseOf(head, code, said)};
  if ((head.status >= 500 && head.status != 501) || head.status == 408)
    return UnavailableError(CauseOf(head, code, said));
  return {};
}

bool IsObjectStore(const Url& url) {
  for (const char* domain :
       {"amazonaws.com", "cloudfront.net", "storage.googleapis.com", "blob.core.windows.net",
        "r2.cloudflarestorage.com", "backblazeb2.com", "hf.co"}) {
    if (url.IsInDomain(domain)) return true;
  }
  return Has(url.query, "X-Amz-Signature=");
}

bool IsHeaderWord(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c > ' ' && c < 0x7f; });
}

Result<HttpOptions> HttpOptionsOf(const SourceOptions& options, const std::string& bundle) {
  HttpOptions http{.proxy = options.proxy};
  if (options.offline) return http;
  http.ca_directory = GetEnv("SSL_CERT_DIR");
  const std::string file =
      FirstOf({options.ca_bundle, bundle, GetEnv("CURL_CA_BUNDLE"), GetEnv("SSL_CERT_FILE")});
  if (file.empty()) return http;
  http.ca_bundle = ResolvePath(ExpandTilde(file));
  // One from the environment may never be needed, and libcurl names it if it is.
  const Status readable = OpenFile(http.ca_bundle, O_RDONLY).status();
  if (readable.ok() || options.ca_bundle.empty()) return http;
  return InvalidError("cannot read the CA bundle {}; check --ca-bundle", readable.message());
}

Transport::Transport(const HttpOptions& options, Duration retry_for, HostGates* gates)
    : first_timeout_(std::clamp<Duration>(retry_for, 2s, 15s)),
      longest_timeout_(std::clamp<Duration>(retry_for, first_timeout_, 2min)),
      gates_(gates),
      options_(options.Interned()) {}

void Transport::Send(Request request, std::unique_ptr<ReplyHandler> handler) {
  Launch(std::make_unique<Exchange>(*this, std::move(request), std::move(handler), 0));
}

Result<Reply> Transport::Fetch(Request request) {
  return AwaitReply(
      [&](std::unique_ptr<ReplyHandler> handler) { Send(std::move(request), std::move(handler)); });
}

void Transport::Launch(std::unique_ptr<Exchange> exchange) {
  const int connections = exchange->request.connections;
  const std::optional<Url> url = connections == 0 ? std::nullopt : Url::Parse(exchange->request.http.url);
  if (!url || IsObjectStore(*url) || stopping_) return Start(std::move(exchange));
  exchange->gate = url->origin();
  // The gate lets every waiter go exactly once, and so it is owned again.
  Exchange* const waiting = exchange.release();
  gates_->Enter(url->origin(), connections,
                {this, [waiting] { return waiting->handler->is_urgent(); },
                 [this, waiting] { Start(std::unique_ptr<Exchange>(waiting)); }});
}

void Transport::Start(std::unique_ptr<Exchange> exchange) {
  const Duration pause = exchange->gate.empty() ? Duration() : gates_->PauseLeft(exchange->gate);
  Status status = stopping_ ? Stopping() : http_->Start();
  if (status.ok() && pause != Duration::zero()) {
    status = {Code::kThrottled,
              fmt::format("the rate limit of {} ends in {}", exchange->gate, FormatDuration(pause))};
  }
  if (status.ok()) {
    HttpRequest request = exchange->Begin();
    return http_->Send(std::move(request), std::move(exchange));
  }
  unsent_.Post([failed = std::shared_ptr(std::move(exchange)), status] { failed->Fail(status); });
}

void Transport::Stop() {
  stopping_ = true;
  if (gates_ != nullptr) gates_->Release(this);
  http_->EndAbandoned();
  Lock lock(mutex_);
  idle_.wait(lock, [&]() REQUIRES(mutex_) { return exchanges_ == 0; });
}

Duration Transport::TimeoutFor(uint64_t subject) {
  const Lock lock(mutex_);
  const auto found = slow_subjects_.find(subject);
  return found == slow_subjects_.end() ? first_timeout_ : found->second;
}

void Transport::NoteSilence(uint64_t subject, Duration waited) {
  const Lock lock(mutex_);
  if (slow_subjects_.size() >= kMaxSlowSubjects) slow_subjects_.clear();
  slow_subjects_[subject] = std::min(2 * waited, longest_timeout_);
}

}  // namespace feedfs
