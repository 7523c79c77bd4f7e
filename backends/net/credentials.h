// Credentials, and what their providers have in common.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "backends/net/transport.h"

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
// Repeats a request to a service that may be starting. `timeout` is for how long, by the HTTP status, or 0
// for no answer.
Result<Reply> FetchWhenReady(const CredentialContext& context, Request request,
                             const std::function<Duration(int status)>& timeout);
// Whether the firmware says that this machine is of that maker, such as "Amazon" or "Google".
bool IsMachineOf(std::string_view maker);
// Runs a vendor's tool, and returns what it printed.
Result<std::string> AskTool(const CredentialContext& context, const std::vector<std::string>& words);
// A signed JWT with the times of one hour added to its claims. None if `pem` has no private key.
std::optional<std::string> SignJwt(Fields header, const Fields& claims, std::string_view pem);
// For a refusal of an anonymous request, before the usual advice.
std::string WasAnonymous(const Credential& credential);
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

}  // namespace feedfs
