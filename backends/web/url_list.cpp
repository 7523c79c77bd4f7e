#include "backends/web/url_list.h"

#include <algorithm>
#include <array>

#include "backends/listing/parallel_list.h"
#include "backends/net/crypto.h"
#include "backends/net/range_reader.h"
#include "backends/web/web_version.h"
#include "base/path.h"
#include "base/text.h"
#include "tables/file_names.h"

namespace feedfs {
namespace {

std::string ShortHash(std::string_view text) { return Hex(Sha256(text).substr(0, 8)); }

// `fields` are all of its query's, in lower case. Everyday names count only beside a signature.
bool OnlySigns(const std::string& field, const Fields& fields) {
  constexpr std::array kOfPolicy = {"expires", "policy", "key-pair-id", "awsaccesskeyid", "googleaccessid"};
  constexpr std::array kOfSas = {"se",  "st",  "sp",  "sv",  "sr",  "spr", "ss",    "srt",  "si",
                                 "sip", "sdd", "skt", "ske", "sks", "skv", "skoid", "sktid"};
  return field.starts_with("x-amz-") || field.starts_with("x-goog-") || field == "signature" ||
         field == "sig" || field == "access_token" ||
         (field == "x-id" && fields.contains("x-amz-signature")) ||
         (fields.contains("signature") && IsIn(field, kOfPolicy) &&
          (field != "policy" || fields.contains("key-pair-id"))) ||
         (fields.contains("sig") && IsIn(field, kOfSas));
}

std::string WithoutSignature(std::string_view query) {
  const Fields fields = DecodeFields(ToLower(query));
  std::string rest;
  for (const std::string_view field : Split(query, '&')) {
    if (!field.empty() && !OnlySigns(ToLower(SplitAt(field, '=').first), fields)) rest.append(field) += '&';
  }
  return rest;
}

Status Refusal(const std::string& url, std::string_view problem) {
  return InvalidError("{} {}", WithSecretsStarred(url.substr(0, 300)), problem);
}

std::string CleanPath(std::string path) {
  // As Windows writes it.
  if (!Has(path, '/')) std::ranges::replace(path, '\\', '/');
  while (path.starts_with("./") || path.starts_with('/')) path.erase(0, 1);
  return path;
}

Result<Link> LinkOf(const UrlRow& row, bool by_path) {
  const std::optional<Url> url = Url::Parse(row.url);
  if (!url && !IsUrl(row.url))
    return InvalidError("one of the URLs is none; each has to begin with http:// or https://");
  if (!url)
    return Refusal(row.url,
                   "is no HTTP URL; a bucket is a SOURCE of its own, in which --labels can choose files");
  Link link{KeyOf(*url), row.url, "", ParseUnsigned(row.size), std::string(BareETag(row.etag))};
  // A column with a gap in it is saved as decimals.
  if (row.size.ends_with(".0")) link.size = ParseUnsigned(row.size.substr(0, row.size.size() - 2));
  if (!row.size.empty() && link.size.value_or(UINT64_MAX) > kMaxObjectSize)
    return Refusal(row.url, fmt::format("has the size '{}'; give a whole number of bytes, or none",
                                        row.size.substr(0, 50)));
  if (row.etag.starts_with("W/") || !IsPlainVersion(link.etag)) link.etag.clear();
  const std::string query = WithoutSignature(url->query);
  if (by_path || !query.empty())
    link.url_part =
        fmt::format("{}{} ", kUrlMark, ShortHash(fmt::format("{}{}?{}", url->host, url->path, query)));
  return link;
}

std::string FolderOfLinks(const std::vector<Link>& links) {
  std::string_view common = links.front().key;
  for (const Link& link : links) common = CommonFolder(common, link.key);
  return std::string(common);
}

}  // namespace

std::string KeyOf(const Url& url) { return url.host + DecodePath(url.path); }

std::string HashOfQuery(std::string_view query) { return ShortHash(WithoutSignature(query)); }

Result<UrlList> UrlList::Of(std::vector<UrlRow> rows) {
  if (rows.empty()) return InvalidError("it has no URLs; check what wrote it");
  const bool by_path = std::ranges::any_of(rows, [](const UrlRow& row) { return !row.path.empty(); });
  UrlList list;
  for (UrlRow& row : rows) {
    FEEDFS_ASSIGN(list.links.emplace_back(), LinkOf(row, by_path));
    row.url = std::string();
  }
  list.root = FolderOfLinks(list.links);
  for (size_t i = 0; i < rows.size(); ++i) {
    Link& link = list.links[i];
    if (by_path)
      link.key =
          rows[i].path.empty() ? link.key.substr(list.root.size()) : CleanPath(std::move(rows[i].path));
    if (link.key.empty() || link.key.ends_with('/'))
      return Refusal(link.url,
                     "names no file; give it as a SOURCE of its own, or a name in a table's path column");
  }
  if (by_path) list.root.clear();
  std::ranges::stable_sort(list.links, {}, &Link::key);
  const auto clash = std::ranges::adjacent_find(
      list.links, [](const Link& a, const Link& b) { return a.key == b.key && a.url_part != b.url_part; });
  if (clash != list.links.end()) {
    return Refusal(
        clash->url,
        fmt::format(
            "and {} would both be '{}'; give each its own path, in an @FILE with the columns url and path",
            WithSecretsStarred(std::next(clash)->url), clash->key.substr(list.root.size())));
  }
  const auto repeats = std::ranges::unique(list.links, {}, &Link::key);
  list.links.erase(repeats.begin(), repeats.end());
  return list;
}

const Link* UrlList::Find(std::string_view key) const {
  const auto found = std::ranges::lower_bound(links, key, std::less(), &Link::key);
  return found != links.end() && found->key == key ? &*found : nullptr;
}

void UrlList::Renew(const UrlList& fresh) {
  for (Link& link : links) {
    const Link* twin = fresh.Find(link.key);
    if (twin != nullptr && twin->url_part == link.url_part) link.url = twin->url;
  }
}

}  // namespace feedfs
