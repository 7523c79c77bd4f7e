#include "backends/gcs/gcs_source.h"

#include "backends/gcs/google_credentials.h"
#include "backends/listing/bucket_source.h"
#include "backends/net/authorized_transport.h"
#include "backends/net/credentials.h"
#include "backends/net/dates.h"
#include "backends/net/json.h"
#include "backends/net/range_reader.h"
#include "base/await.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr const char* kGoogle = "https://storage.googleapis.com";

Status NotGcs(const std::string& what) {
  return UnreachableError("the reply is not a GCS listing (" + what + ")");
}

// Its path is its key.
Result<ListedObject> ParseItem(const JsonValue& item, std::string& notice) {
  const std::string key = item["name"].text();
  const std::string generation = item["generation"].text();
  const std::optional<uint64_t> size = ParseUnsigned(item["size"].text());
  if (!size || *size > kMaxObjectSize || !ParseUnsigned(generation))
    return NotGcs("no valid size or generation");
  if (item["contentEncoding"].text() == "gzip") {
    notice = "some objects, such as '" + key +
             "', are stored with Content-Encoding: gzip; they are read as they are stored, compressed";
  }
  // Its listed size may lag behind. A read shows that, but an empty file is never read.
  const bool may_grow = item["storageClass"].text() == "RAPID" && item["timeFinalized"].text().empty();
  if (may_grow)
    notice = "some objects, such as '" + key +
             "', are not finalized; those that seem empty are left out, and those that are larger than "
             "listed cannot be read";
  // As gcsfuse writes symbolic links, in its older form and its newer.
  const bool is_link = !item["metadata"]["gcsfuse_symlink_target"].text().empty() ||
                       item["metadata"]["goog-reserved-file-is-symlink"].text() == "true";
  return ListedObject{key,
                      generation,
                      *size,
                      ParseIsoTime(item["updated"].text()) * kNanosPerSecond,
                      !is_link && !(may_grow && *size == 0 && !key.ends_with('/')),
                      ContentOfDigest(item["md5Hash"].text())};
}

// GCS starts at a key where S3 starts after it, so `start_after` may have to be dropped.
Result<Page> ParsePage(const std::string& body, const std::string& prefix, const std::string& start_after) {
  const JsonValue json = JsonValue::Parse(body);
  // Without this, any JSON would pass for a last and empty page.
  if (json["kind"].text() != "storage#objects") return NotGcs("not a list of objects");
  Page page{.next_token = json["nextPageToken"].text()};
  for (const JsonValue& item : json["items"].items()) {
    FEEDFS_ASSIGN(ListedObject object, ParseItem(item, page.notice));
    if (object.path.empty() || !object.path.starts_with(prefix)) return NotGcs("a key outside the prefix");
    object.path.erase(0, prefix.size());
    if (start_after.empty() || object.path != start_after) page.objects.push_back(std::move(object));
  }
  return page;
}

Result<StoreConfig> LoadConfig(const SourceOptions& options) {
  std::string emulator = FirstOf({GetEnv("STORAGE_EMULATOR_HOST")});
  if (!emulator.empty() && !Has(emulator, "://")) emulator.insert(0, "http://");
  const std::string usual = FirstOf({emulator, kGoogle});
  StoreConfig config;
  FEEDFS_ASSIGN(config.endpoint, ParseEndpoint(FirstOf({options.endpoint_url, usual})));
  FEEDFS_ASSIGN(config.http, HttpOptionsOf(options));
  // An emulator takes no credentials, also when a view is read with the variable unset.
  SourceOptions effective = options;
  const Result<Endpoint> emulated = ParseEndpoint(emulator);
  if (emulated.ok() && *emulated == config.endpoint) effective.no_sign_request = true;
  effective.managed_identity = false;
  config.settings = SettingsAt(config.endpoint, kGoogle, effective);
  config.withholds_token = !MayReceiveTokens(config.endpoint, kGoogle, options);
  if (options.offline || effective.no_sign_request || config.withholds_token) return config;
  FEEDFS_ASSIGN(config.credentials,
                FindGoogleCredentials(Url{.host = config.endpoint.host}.IsInDomain("googleapis.com"),
                                      options.requester_pays));
  return config;
}

class GcsSource : public BucketSource {
 public:
  GcsSource(const StoreConfig& config, const BucketLocation& location, const SourceOptions& options)
      : BucketSource({"gs://" + location.ToString(),
                      fmt::format("gs {} {}", config.endpoint.ToString(), location.bucket), config.settings},
                     location.prefix, config.endpoint.ToString(), options.retry_for),
        endpoint_(config.endpoint.ToString()),
        bucket_(location.bucket),
        withholds_token_(config.withholds_token),
        requester_pays_(options.requester_pays),
        transport_(config.credentials, config.http, options) {}

  std::string credentials() const override { return transport_.origin(); }

  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) override {
    HttpRequest http =
        RangeRequest(fmt::format("{}/download/storage/v1/b/{}/o/{}?alt=media&generation={}", endpoint_,
                                 bucket_, EncodeQueryValue(object.key), EncodeQueryValue(object.version)),
                     object, range);
    // Or an object that is stored gzipped would be inflated, and its range ignored.
    http.headers.emplace_back("accept-encoding: gzip");
    const auto check = [version = object.version](const HttpHead& head) {
      return CompareVersions(head.Find("x-goog-generation"), version);
    };
    Send(std::move(http), true, NewRangeReader(object, range, check, std::move(sink)));
  }

  void Stop() override { transport_.Stop(); }

  OldVersions FateOfOldVersions() override {
    const Result<Reply> reply = Await<Result<Reply>>([&](auto done) {
      Send({.url = fmt::format("{}/storage/v1/b/{}?fields=versioning", endpoint_, bucket_),
            .stall_timeout = 5s},
           false, CollectReply(std::move(done)));
    });
    if (!reply.ok()) return OldVersions::kUnknown;
    return JsonValue::Parse(reply->body)["versioning"]["enabled"].is_true() ? OldVersions::kKept
                                                                            : OldVersions::kLost;
  }

 private:
  Result<ListedObject> Stat(const std::string& key) override {
    const std::string url =
        fmt::format("{}/storage/v1/b/{}/o/{}?prettyPrint=false", endpoint_, bucket_, EncodeQueryValue(key));
    FEEDFS_ASSIGN(const Reply reply,
                  AwaitReply([&](auto handler) { Send({.url = url}, true, std::move(handler)); }));
    std::string notice;
    return ParseItem(JsonValue::Parse(reply.body), notice);
  }

  void FetchPage(const std::string& prefix, const PageRequest& page, bool few, PageCallback done) override {
    Fields query = {{"prefix", prefix},
                    {"maxResults", few ? "1" : "1000"},
                    {"prettyPrint", "false"},
                    {"fields",
                     "kind,nextPageToken,items(name,size,generation,updated,contentEncoding,md5Hash,metadata,"
                     "storageClass,timeFinalized)"}};
    if (!page.token.empty()) query["pageToken"] = page.token;
    if (!page.start_after.empty()) query["startOffset"] = prefix + page.start_after;
    const auto parse = [prefix, after = page.start_after](const std::string& body) {
      return ParsePage(body, prefix, after);
    };
    Send({.url = fmt::format("{}/storage/v1/b/{}/o?{}", endpoint_, bucket_, EncodeFields(query)),
          .expected_size = 256 * kKiB},
         false, ReceivePage(parse, std::move(done)));
  }

  void Send(HttpRequest http, bool for_object, std::unique_ptr<ReplyHandler> handler) {
    const auto build = [this, http = std::move(http), for_object](const AuthorizedTransport::Held& token) {
      Request request{http};
      if (const std::string project = requester_pays_ ? FirstOf({quota_project_, token->project}) : "";
          !project.empty())
        request.http.url += "&userProject=" + EncodeQueryValue(project);
      if (!token->is_anonymous()) request.private_headers = {"authorization: Bearer " + token->token};
      request.explain = [this, token, for_object](const HttpHead& head, const std::string& body) {
        return Explain(head, body, token, for_object);
      };
      return request;
    };
    transport_.Send(build, std::move(handler));
  }

  Status Explain(const HttpHead& head, const std::string& body, const AuthorizedTransport::Held& token,
                 bool for_object) {
    // A download's refusal is plain text.
    const bool is_text = head.Find("x-guploader-uploadid") && !body.starts_with('{');
    const std::string said = is_text ? body : JsonValue::Parse(body)["error"]["message"].text();
    FEEDFS_TRY(PassingFault(head, "", said));
    const auto refusal = RefusalsFor(CauseOf(head, "", said));
    if (for_object && (head.status == 404 || head.status == 412 || head.status == 416))
      return NotFoundError(CauseOf(head));
    if (head.status == 404)
      return refusal(Code::kNotFound,
                     fmt::format("there is no bucket '{}' at {}; check its name", bucket_, endpoint_));
    if (head.status == 400 && Has(ToLower(said), "requester pays")) {
      return refusal(Code::kDenied, requester_pays_ ? "name the project to bill in GOOGLE_CLOUD_QUOTA_PROJECT"
                                                    : "add --requester-pays, if you agree to be billed");
    }
    if (head.status != 401 && head.status != 403) {
      return refusal(Code::kInvalid, fmt::format("{}check the bucket and --endpoint-url",
                                                 said.empty() ? "this is not the answer of GCS; " : ""));
    }
    if (withholds_token_) return refusal(Code::kDenied, kForeignEndpointRemedy);
    if (token->is_anonymous()) {
      return transport_.Rejected(
          token,
          refusal(Code::kDenied, "access is denied; " + WasAnonymous(*token) +
                                     " run 'gcloud auth "
                                     "application-default login' or set GOOGLE_APPLICATION_CREDENTIALS"));
    }
    if (head.status == 401)
      return transport_.Rejected(
          token, refusal(Code::kDenied, "the token from " + token->origin + " is refused; log in again"));
    if (!said.empty() && !Has(said, "storage.objects"))
      return refusal(Code::kDenied, "access is denied to " + token->origin + "; mend what the store names");
    return refusal(Code::kDenied,
                   "access is denied; " + token->origin +
                       " needs the role storage.objectViewer, or for a public bucket add --no-sign-request");
  }

  const std::string endpoint_;
  const std::string bucket_;
  const bool withholds_token_;
  const bool requester_pays_;
  const std::string quota_project_ = FirstOf({GetEnv("GOOGLE_CLOUD_QUOTA_PROJECT")});
  AuthorizedTransport transport_;
};

}  // namespace

Result<std::unique_ptr<Source>> NewGcsSource(const std::string& location, const SourceOptions& options) {
  const std::optional<BucketLocation> parsed = BucketLocation::Parse(location);
  if (!parsed)
    return InvalidError(
        "the bucket's name must be letters, digits, dots and dashes; write gs://bucket/prefix");
  FEEDFS_ASSIGN(const StoreConfig config, LoadConfig(options));
  return {std::make_unique<GcsSource>(config, *parsed, options)};
}

}  // namespace feedfs
