#include "backends/azure/azure_source.h"

#include "backends/azure/azure_config.h"
#include "backends/listing/bucket_source.h"
#include "backends/net/authorized_transport.h"
#include "backends/net/dates.h"
#include "backends/net/range_reader.h"
#include "backends/net/xml.h"
#include "base/text.h"

namespace feedfs {
namespace {

Status NotAzures(const std::string& what) {
  return UnreachableError("the reply is not an Azure listing (" + what + ")");
}

std::string NameIn(const pugi::xml_node& item) {
  const pugi::xml_node name = item.child("Name");
  return name.attribute("Encoded").as_bool() ? DecodePath(name.child_value()) : name.child_value();
}

// Paths are what follows `root`.
Result<Page> ParsePage(std::string body, const std::string& root) {
  pugi::xml_document document;
  if (!LoadXml(body, document)) return NotAzures("broken XML");
  const pugi::xml_node results = document.child("EnumerationResults");
  if (results.child("Blobs").empty()) return NotAzures("no Blobs");
  Page page{.next_token = std::string(Trim(results.child_value("NextMarker")))};
  for (const pugi::xml_node item : results.child("Blobs").children("BlobPrefix")) {
    if (!NameIn(item).starts_with(root)) return NotAzures("a folder outside the prefix");
    page.folders.push_back(NameIn(item).substr(root.size()));
  }
  for (const pugi::xml_node item : results.child("Blobs").children("Blob")) {
    const std::string key = NameIn(item);
    const pugi::xml_node facts = item.child("Properties");
    const std::optional<uint64_t> size = ParseUnsigned(facts.child_value("Content-Length"));
    const std::string_view etag = BareETag(facts.child_value("Etag"));
    if (key.empty() || !key.starts_with(root)) return NotAzures("a name outside the prefix");
    if (!size || *size > kMaxObjectSize || etag.empty() || !IsPlainVersion(etag))
      return NotAzures("no valid size or ETag");
    // As a Data Lake account lists its directories.
    const bool is_folder = std::string_view(facts.child_value("ResourceType")) == "directory" ||
                           ToLower(item.child("Metadata").child_value("hdi_isfolder")) == "true";
    // As blobfuse writes a symbolic link. Names of metadata have no letter case.
    const bool is_link =
        !item.child("Metadata")
             .find_child([](const pugi::xml_node& field) {
               return ToLower(field.name()) == "is_symlink" && ToLower(field.child_value()) == "true";
             })
             .empty();
    if (std::string_view(facts.child_value("AccessTier")) == "Archive")
      page.notice =
          "some blobs, such as '" + key + "', are in the archive tier; they can be read only once rehydrated";
    page.objects.push_back({key.substr(root.size()) + (is_folder && !key.ends_with('/') ? "/" : ""),
                            std::string(etag), *size,
                            ParseHttpTime(facts.child_value("Last-Modified")) * kNanosPerSecond, !is_link,
                            ContentOfDigest(facts.child_value("Content-MD5"))});
  }
  return page;
}

class AzureSource : public BucketSource {
 public:
  AzureSource(const StoreConfig& config, const std::string& name, const BucketLocation& location,
              const SourceOptions& options)
      : BucketSource(
            {name, fmt::format("az {} {}", config.endpoint.ToString(), location.bucket), config.settings},
            location.prefix, config.endpoint.ToString(), options.retry_for, Listing::kFromAnyPrefix),
        endpoint_(config.endpoint),
        container_(location.bucket),
        withholds_token_(config.withholds_token),
        transport_(config.credentials, config.http, options) {}

  std::string credentials() const override { return transport_.origin(); }

  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) override {
    Call call{.key = object.key,
              .headers = {{"if-match", '"' + object.version + '"'}},
              .expected_size = range.size()};
    if (range.size() != object.size) call.headers["range"] = RangeValue(range);
    const auto check = [version = object.version](const HttpHead& head) {
      const std::optional<std::string_view> etag = head.Find("etag");
      return CompareVersions(etag ? std::optional(BareETag(*etag)) : etag, version);
    };
    Send(std::move(call), NewRangeReader(object, range, check, std::move(sink)));
  }

  void Stop() override { transport_.Stop(); }

 private:
  struct Call {
    std::string key;  // Empty for the container.
    Fields query;
    HeaderMap headers;
    uint64_t expected_size = 256 * kKiB;
    const char* method = "GET";
  };

  void FetchPage(const std::string& prefix, const PageRequest& page, bool few, PageCallback done) override {
    Fields query = {{"restype", "container"},
                    {"comp", "list"},
                    {"include", "metadata"},
                    {"prefix", prefix + page.folder},
                    {"marker", page.token},
                    {"maxresults", few ? "1" : ""},
                    {"delimiter", page.only_children ? "/" : ""}};
    std::erase_if(query, [](const auto& field) { return field.second.empty(); });
    const auto parse = [prefix](std::string body) { return ParsePage(std::move(body), prefix); };
    Send({.query = std::move(query)}, ReceivePage(parse, std::move(done)));
  }

  Result<ListedObject> Stat(const std::string& key) override {
    FEEDFS_ASSIGN(const Reply reply, AwaitReply([&](auto handler) {
                    Send({.key = key, .expected_size = 0, .method = "HEAD"}, std::move(handler));
                  }));
    const auto is = [&](const char* mark) { return ToLower(reply.head.Find(mark).value_or("")) == "true"; };
    if (is("x-ms-meta-hdi_isfolder")) return NotFoundError("it is a folder");
    FEEDFS_ASSIGN(ListedObject blob, ObjectOfHead(reply.head));
    blob.readable = !is("x-ms-meta-is_symlink");
    return blob;
  }

  void Send(Call call, std::unique_ptr<ReplyHandler> handler) {
    transport_.Send([this, call = std::move(call)](const auto& held) { return Sign(call, held); },
                    std::move(handler));
  }

  Request Sign(const Call& call, const AuthorizedTransport::Held& held) {
    Url url{endpoint_.scheme, endpoint_.host, endpoint_.path + "/" + container_, EncodeFields(call.query)};
    if (!call.key.empty()) url.path += "/" + EncodePath(call.key);
    HeaderMap headers = call.headers;
    headers["x-ms-version"] = "2021-12-02";
    headers["x-ms-date"] = FormatUtc(time(nullptr), "%a, %d %b %Y %H:%M:%S GMT");
    if (!held->token.empty()) {
      headers["authorization"] = "Bearer " + held->token;
    } else if (!held->id.empty()) {
      headers["authorization"] = SignWithSharedKey(*held, call.method, url.path, call.query, headers);
    } else if (!held->secret.empty()) {
      url.query += (url.query.empty() ? "" : "&") + held->secret;
    }
    return {.http = {.url = url.ToString(),
                     .headers = HeaderLines(headers),
                     .method = call.method,
                     .expected_size = call.expected_size},
            .explain = [this, held, for_object = !call.key.empty()](const HttpHead& head,
                                                                    const std::string& body) {
              return Explain(head, body, held, for_object);
            }};
  }

  Status Explain(const HttpHead& head, const std::string& body, const AuthorizedTransport::Held& held,
                 bool for_object) {
    const XmlError error = ParseXmlError(body);
    const std::string code(head.Find("x-ms-error-code").value_or(error.code));
    const std::string cause = CauseOf(head, code, error.message);
    const auto refusal = RefusalsFor(cause);
    FEEDFS_TRY(PassingFault(head, code, error.message));
    if (code == "BlobNotFound" || head.status == 412 || head.status == 416)
      return NotFoundError(CauseOf(head, code));
    if (code == "BlobArchived")
      return refusal(Code::kIo, "the blob is in the archive tier; rehydrate it first");
    if (code == "ContainerNotFound")
      return refusal(Code::kNotFound, fmt::format("there is no container '{}' at {}; check its name",
                                                  container_, endpoint_.ToString()));
    // To an anonymous request, a private container is as one that does not exist.
    const bool denied = head.status == 401 || head.status == 403 || code == "ResourceNotFound" ||
                        code == "PublicAccessNotPermitted";
    if (head.status == 404 && for_object && code.empty())
      return refusal(Code::kUnavailable, "not from the store");
    if (!denied)
      return refusal(Code::kInvalid, fmt::format("{}check the account and --endpoint-url",
                                                 code.empty() ? "this is not Azure's answer; " : ""));
    if (withholds_token_) return refusal(Code::kDenied, kForeignEndpointRemedy);
    // Azurite gives this code for a wrong key, and in other words.
    if (code == "AuthorizationFailure" && Has(error.message, "not authorized"))
      return refusal(Code::kDenied,
                     "the account's firewall may shut this machine out; check its network rules");
    if (held->is_anonymous()) {
      return transport_.Rejected(
          held,
          refusal(
              Code::kDenied,
              "the container is private or does not exist, and the request was anonymous; run 'az login', "
              "set AZURE_STORAGE_KEY, AZURE_STORAGE_SAS_TOKEN or AZURE_STORAGE_CONNECTION_STRING for this "
              "account, or add --managed-identity"));
    }
    if (!held->token.empty()) {
      const Status denial = refusal(
          Code::kDenied, "access is denied; " + held->origin + " needs the role Storage Blob Data Reader");
      return head.status == 401 ? transport_.Rejected(held, denial) : denial;
    }
    if (code == "KeyBasedAuthenticationNotPermitted")
      return refusal(Code::kDenied, "the account takes no keys; unset " + held->origin +
                                        ", and run 'az login' or add --managed-identity");
    return refusal(
        Code::kDenied,
        held->id.empty()
            ? "the SAS in " + held->origin + " has expired or lacks the permissions r and l; make another"
            : "the key in " + held->origin + " is refused; check it, the account and this machine's clock");
  }

  const Endpoint endpoint_;
  const std::string container_;
  const bool withholds_token_;
  AuthorizedTransport transport_;
};

}  // namespace

Result<std::unique_ptr<Source>> NewAzureSource(const std::string& location, const SourceOptions& options) {
  const auto [authority, path] = SplitAt(location, '/');
  const auto [container, host] = SplitAt(authority, '@');
  const std::string account = ToLower(SplitAt(host, '.').first);
  const std::optional<BucketLocation> parsed = BucketLocation::Parse(fmt::format("{}/{}", container, path));
  if (!parsed || Has(parsed->bucket, '.') || !HasOnly(account, "abcdefghijklmnopqrstuvwxyz0123456789")) {
    return InvalidError(
        "the container's name must be letters, digits and dashes; write az://CONTAINER/PREFIX "
        "or az://CONTAINER@ACCOUNT/PREFIX");
  }
  // The name keeps only the account, which in another cloud is someone else's.
  if (Has(host, '.') && !ToLower(host).ends_with(".core.windows.net"))
    return InvalidError(
        "the host is not in Azure's public cloud; write az://CONTAINER/PREFIX, and give its blob "
        "service with --endpoint-url");
  if (Has(path, '?') && Has(path, "sig="))
    return InvalidError("a SAS does not belong in the source; put it in AZURE_STORAGE_SAS_TOKEN");
  FEEDFS_ASSIGN(const StoreConfig config, LoadAzureConfig(account, options));
  const BucketLocation named{parsed->bucket + (account.empty() ? "" : "@") + account, parsed->prefix};
  return {std::make_unique<AzureSource>(config, "az://" + named.ToString(), *parsed, options)};
}

}  // namespace feedfs
