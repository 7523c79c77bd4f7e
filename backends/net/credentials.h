// A store's requests, each sent with credentials that are fetched when first needed, and again before they
// expire or when the store rejects them.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "backends/net/transport.h"
#include "base/mutex.h"

namespace feedfs {

struct Credential {
  std::string id;
  std::string secret;
  std::string token;
  int64_t expires = 0;  // Seconds since 1970, or 0 for never.
  std::string origin;   // For messages: where it came from.

  bool is_guess = false;  // It is anonymous, but if the store refuses that, a second look may find more.
  std::string hint;       // If it is anonymous: what went wrong with a provider that is there.
  std::string region;     // AWS: this machine's, if none is set.
  std::string project;    // Google: the one to bill.

  bool is_anonymous() const { return secret.empty() && token.empty(); }
};

// What a provider may block on. Both end when the source is stopped.
struct CredentialContext {
  // A path of the user's. The daemon has since left the folder that it may be relative to.
  std::string Resolve(const std::string& path) const {
    return path.starts_with('/') ? path : folder + "/" + path;
  }

  Transport& transport;
  std::stop_token stop;
  bool insistent = false;  // It is not the first, so a metadata service is given longer.
  std::string folder;      // The user's current one.
  std::string region;      // As Credential's.
};

// Its calls never overlap.
using CredentialProvider = std::function<Result<Credential>(const CredentialContext&)>;
CredentialProvider Always(Credential credential);

// For providers. `what` is the service, for messages; a refusal's own words are added.
Request FormRequest(const std::string& url, const Fields& form, const std::string& what);
// It goes past any proxy, and is given a second to answer, or five if `insistent` is set.
Request MetadataRequest(const CredentialContext& context, const std::string& url,
                        std::vector<std::string> headers, const std::string& what);
// Repeats a request to a service that may be starting. `patience` is for how long, by the HTTP status, or 0
// for no answer.
Result<Reply> FetchWhenReady(const CredentialContext& context, Request request,
                             const std::function<Duration(int status)>& patience);
// Whether the firmware says that this machine is of that maker, such as "Amazon" or "Google".
bool IsMachineOf(std::string_view maker);
// Runs a vendor's tool, and returns what it printed.
Result<std::string> AskTool(const CredentialContext& context, const std::vector<std::string>& words);
// A signed JWT with the times of one hour added to its claims. None if `pem` has no private key.
std::optional<std::string> SignJwt(Fields header, const Fields& claims, std::string_view pem);
// For a refusal of an anonymous request, before the usual advice.
std::string WasAnonymous(const Credential& credential);
Status ExplainProvider(const HttpHead& head, const std::string& body, const std::string& what);
// From the JSON in which OAuth grants one.
Result<Credential> ParseAccessToken(const Result<Reply>& reply, const std::string& origin);

// Where a store that takes tokens is, and who we are to it.
struct StoreConfig {
  Endpoint endpoint;
  SourceSettings settings;
  HttpOptions http;
  CredentialProvider credentials = Always({});
  bool withholds_token = false;
};

// Whether a token may go to `endpoint`. `usual` is where it would go with no flag and no view.
bool MayReceiveTokens(const Endpoint& endpoint, const std::string& usual, const SourceOptions& options);
// The settings of a store that takes tokens.
SourceSettings SettingsAt(const Endpoint& endpoint, const std::string& usual, SourceOptions options);
// The remedy for a refusal where that is not so.
inline constexpr std::string_view kForeignEndpointRemedy =
    "its endpoint came with an imported view, and so got no credentials; if you trust it, give it with "
    "--endpoint-url";
// A file with a token in it, trimmed.
Result<std::string> ReadSecretFile(const std::string& path);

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
