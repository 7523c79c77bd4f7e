#include "backends/gcs/google_credentials.h"

#include <unistd.h>

#include "backends/gcs/google_files.h"
#include "base/file.h"
#include "base/text.h"

namespace feedfs {
namespace {

// In a pod's first seconds, GKE's refuses connections, is silent, or answers 400.
constexpr Duration kTimeToStart = 30s;

Result<Credential> AskMetadataServer(const CredentialContext& context, bool wants_project) {
  const std::string named = FirstOf({GetEnv("GCE_METADATA_HOST")});
  const bool is_expected = !named.empty() || IsMachineOf("Google");
  bool is_google = false;
  const auto ask = [&](const char* path) {
    Request request = MetadataRequest(
        context,
        fmt::format("http://{}/computeMetadata/v1/{}", FirstOf({named, "metadata.google.internal"}), path),
        {"metadata-flavor: Google"}, "the metadata server");
    if (is_expected) request.http.stall_timeout = 10s;
    request.explain = [&is_google, explain = request.explain](const HttpHead& head, const std::string& body) {
      is_google = head.Find("metadata-flavor") == "Google";
      return explain(head, body);
    };
    return FetchWhenReady(context, std::move(request), [&](int status) {
      return is_expected && (status == 0 || status == 400) ? kTimeToStart : Duration();
    });
  };
  const Result<Reply> reply = ask("instance/service-accounts/default/token");
  if (reply.ok() ? reply->head.Find("metadata-flavor") != "Google"
                 : reply.status().code() != Code::kUnavailable) {
    // No answer, or no account, is how a machine shows that it has none. A public bucket can still be read.
    const char* silence =
        reply.status().code() == Code::kUnreachable ? "the metadata server does not answer: " : "";
    return Credential{
        .is_guess = !context.insistent && !is_expected,
        .hint = (is_google || is_expected) && !reply.ok() ? silence + reply.status().message() : ""};
  }
  FEEDFS_ASSIGN(Credential token, ParseAccessToken(reply, "the machine's service account"));
  token.project = FirstOf({GetEnv("GOOGLE_CLOUD_PROJECT")});
  if (wants_project && token.project.empty()) {
    FEEDFS_ASSIGN(const Reply project, ask("project/project-id"));
    token.project = Trim(project.body);
  }
  return token;
}

}  // namespace

Result<CredentialProvider> FindGoogleCredentials(bool store_is_google, bool wants_project) {
  const std::string named = FirstOf({GetEnv("GOOGLE_APPLICATION_CREDENTIALS")});
  // The variable is sometimes given the file's text, which must not be repeated as a path.
  if (named.starts_with('{'))
    return InvalidError("GOOGLE_APPLICATION_CREDENTIALS holds JSON; save that in a file, and give its path");
  const std::string usual =
      FirstOf({GetEnv("CLOUDSDK_CONFIG"), "~/.config/gcloud"}) + "/application_default_credentials.json";
  const std::string path = ResolvePath(ExpandTilde(FirstOf({named, usual})));
  if (!named.empty() || access(path.c_str(), F_OK) == 0) {
    FEEDFS_TRY(CheckGoogleFile(path));
    return {[path](const CredentialContext& context) { return TokenFromGoogleFile(context, path); }};
  }
  const bool disabled = ToLower(Trim(GetEnv("NO_GCE_CHECK"))) == "true";
  if (disabled || (!store_is_google && GetEnv("GCE_METADATA_HOST").empty())) return Always({});
  return {[wants_project](const CredentialContext& context) {
    return AskMetadataServer(context, wants_project);
  }};
}

}  // namespace feedfs
