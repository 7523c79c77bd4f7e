#include "backends/net/authorized_transport.h"

#include <algorithm>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr Duration kBetweenRenewals = 1s;
constexpr WallTime kSecond = 1000;
constexpr WallTime kRenewalLead = 15 * 60 * kSecond;
constexpr WallTime kLastUseLead = 30 * kSecond;

}  // namespace

AuthorizedTransport::AuthorizedTransport(CredentialProvider provider, const HttpOptions& http,
                                         const SourceOptions& options)
    : provider_(std::move(provider)),
      had_access_(options.had_access),
      folder_(ResolvePath(".")),
      store_(http, options.retry_for),
      credential_context_(http, options.retry_for) {}

void AuthorizedTransport::Send(Builder build, std::unique_ptr<ReplyHandler> handler) {
  const WallTime now = WallNow();
  Lock lock(mutex_);
  if (now >= usable_until_) {
    waiting_.emplace_back(std::move(build), std::move(handler));
    return StartRenewal();
  }
  if (now >= renew_at_) StartRenewal();
  const Held held = current_;
  lock.unlock();
  store_.Send(build(held), std::move(handler));
}

void AuthorizedTransport::StartRenewal() {
  if (!std::exchange(renewing_, true)) renewer_.Post([this] { Renew(); });
}

void AuthorizedTransport::Renew() {
  Lock lock(mutex_);
  if (failure_.ok() || Clock::now() >= renewed_at_ + kBetweenRenewals) {
    const bool insistent = current_ != nullptr;
    lock.unlock();
    Result<Credential> fresh = provider_({credential_context_, stop_.get_token(), insistent, folder_});
    if (fresh.ok() && !IsHeaderWord(fresh->id + fresh->token))
      fresh = InvalidError("a key or token from " + fresh->origin + " is not plain text");
    lock.lock();
    // Going on anonymously would turn a pause into denied reads.
    if (fresh.ok() && fresh->is_anonymous() && current_ && !current_->is_anonymous())
      fresh = UnavailableError(FirstOf({fresh->hint, "there are none any more from " + current_->origin}));
    renewed_at_ = Clock::now();
    failure_ = fresh.status();
    if (fresh.ok()) Keep(*std::move(fresh));
  }
  const WallTime now = WallNow();
  if (!failure_.ok() && now < usable_until_ && !stop_.stop_requested()) {
    LogWarning("cannot renew the credentials, which have not expired yet: " + failure_.message());
    renew_at_ = now + std::max(kSecond, (usable_until_ - now) / 8);
  }
  const Held held = current_;
  // Whatever a provider lacks, it is not the object.
  const Status failure = failure_.ok() ? failure_
                                       : Softened({failure_.transient() ? failure_.code() : Code::kDenied,
                                                   "cannot get credentials: " + failure_.message()});
  auto waiting = std::exchange(waiting_, {});
  renewing_ = false;
  lock.unlock();
  for (auto& [build, handler] : waiting) {
    if (stop_.stop_requested()) {
      handler->OnDone(Stopping());
    } else {
      failure.ok() ? store_.Send(build(held), std::move(handler)) : handler->OnDone(failure);
    }
  }
}

void AuthorizedTransport::Keep(Credential credential) {
  renew_at_ = usable_until_ = INT64_MAX;
  if (credential.expires != 0) {
    const WallTime now = WallNow();
    // If it seems to have expired, a clock may be wrong, and the store is the judge.
    const WallTime life =
        std::max(2 * kSecond, std::min(credential.expires, INT64_MAX / kSecond) * kSecond - now);
    renew_at_ = now + life - std::min(kRenewalLead, life / 2);
    usable_until_ = now + life - std::min(kLastUseLead, life / 8);
  }
  current_ = std::make_shared<const Credential>(std::move(credential));
}

Status AuthorizedTransport::Softened(const Status& failure) const {
  return had_access_ || store_.has_succeeded() ? UnavailableError(failure.message()) : failure;
}

Status AuthorizedTransport::Rejected(const Held& used, const Status& refusal) {
  const Lock lock(mutex_);
  if (used->is_anonymous() && !used->is_guess) return refusal;
  if (used != current_ || usable_until_ == 0) return UnavailableError(refusal.message());
  const bool first = !std::exchange(was_rejected_, true);
  if (!first && Clock::now() < renewed_at_ + kBetweenRenewals) return Softened(refusal);
  usable_until_ = 0;
  return first ? UnavailableError(refusal.message()) : Softened(refusal);
}

std::string AuthorizedTransport::origin() const {
  const Lock lock(mutex_);
  return current_ && !current_->is_anonymous() ? current_->origin : std::string(kAnonymousAccess);
}

void AuthorizedTransport::Stop() {
  stop_.request_stop();
  credential_context_.Stop();
  store_.Stop();
  // The handlers that either of them ends may send again, so neither is done before the other is.
  renewer_.Drain();
  store_.Stop();
  renewer_.Drain();
}

}  // namespace feedfs
