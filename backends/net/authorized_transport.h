// A store's requests, each sent with credentials that are fetched when first needed, and again before they
// expire or when the store rejects them.
#pragma once

#include "backends/net/credentials.h"
#include "base/mutex.h"

namespace feedfs {

// Thread-safe.
class AuthorizedTransport {
 public:
  using Held = std::shared_ptr<const Credential>;
  using Builder = std::function<Request(const Held&)>;

  AuthorizedTransport(CredentialProvider provider, const HttpOptions& http, const SourceOptions& options);
  ~AuthorizedTransport() { Stop(); }

  // As Transport's. `build` is called here, or on another thread once there are credentials.
  void Send(Builder build, std::unique_ptr<ReplyHandler> handler);
  void Stop();

  // To an address that the store has given, which needs no credentials.
  void SendBare(Request request, std::unique_ptr<ReplyHandler> handler) {
    store_.Send(std::move(request), std::move(handler));
  }

  // The store says that `used` has expired. Returns `refusal`, or a transient error if others may do better.
  // Once a request has succeeded that is always so, since a job should pause while someone logs in again.
  // An anonymous request is made again only if being anonymous was a guess.
  Status Rejected(const Held& used, const Status& refusal);
  // Where the latest came from.
  std::string origin() const;

 private:
  void StartRenewal() REQUIRES(mutex_);
  void Renew();
  void Keep(Credential credential) REQUIRES(mutex_);
  Status Softened(const Status& failure) const;

  const CredentialProvider provider_;
  const bool had_access_;
  const std::string folder_;
  Transport store_;
  Transport credential_context_;
  std::stop_source stop_;

  mutable Mutex mutex_;
  Held current_ GUARDED_BY(mutex_);
  Status failure_ GUARDED_BY(mutex_);  // Of the latest renewal.
  TimePoint renewed_at_ GUARDED_BY(mutex_);
  // By the wall's clock, which unlike the steady one runs on while the machine sleeps.
  WallTime renew_at_ GUARDED_BY(mutex_) = 0;
  WallTime usable_until_ GUARDED_BY(mutex_) = 0;
  bool renewing_ GUARDED_BY(mutex_) = false;
  bool was_rejected_ GUARDED_BY(mutex_) = false;
  std::vector<std::pair<Builder, std::unique_ptr<ReplyHandler>>> waiting_ GUARDED_BY(mutex_);
  ThreadPool renewer_{"feedfs-login", 1};
};

}  // namespace feedfs
