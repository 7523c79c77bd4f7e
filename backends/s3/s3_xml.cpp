#include "backends/s3/s3_xml.h"

#include <unordered_map>

#include "backends/net/dates.h"
#include "backends/net/range_reader.h"
#include "backends/net/url.h"
#include "backends/net/xml.h"
#include "base/text.h"

namespace feedfs {
namespace {

Status Broken(const std::string& what) {
  return UnreachableError("the reply is not an S3 listing (" + what + ")");
}

void NoteOnlyETag(const pugi::xml_node& page, SharedETags& shared) {
  std::string_view only;
  size_t count = 0;
  for (const pugi::xml_node item : page.children("Contents")) {
    if (Trim(item.child_value("Size")) == "0") continue;
    const std::string_view etag = BareETag(item.child_value("ETag"));
    if (count++ > 0 && etag != only) return;
    only = etag;
  }
  if (count > 1) shared.Add(std::string(only), false);
}

}  // namespace

S3Version S3Version::Parse(std::string_view version) {
  if (!version.starts_with(kTimeVersionMark)) return {version};
  const auto [seconds, rest] = SplitAt(version.substr(kTimeVersionMark.size()), ' ');
  return {SplitAt(rest, ' ').second, ParseUnsigned(seconds).value_or(0)};
}

std::string S3Version::WithTime(std::string_view etag, int64_t seconds, std::string_view fraction) {
  const bool says_more = !HasOnly(fraction, "0") || !etag.empty();
  return fmt::format("{}{}{}", kTimeVersionMark, seconds,
                     says_more ? fmt::format(" {} {}", fraction, etag) : "");
}

void SharedETags::Add(const std::string& etag, bool late) {
  const Lock lock(mutex_);
  late_ones_ += etags_.insert(etag).second && late ? 1 : 0;
}

bool SharedETags::Contains(const std::string& etag) const {
  const Lock lock(mutex_);
  return etags_.contains(etag);
}

size_t SharedETags::late_ones() const {
  const Lock lock(mutex_);
  return late_ones_;
}

Result<Page> ParseListPage(std::string body, std::string_view prefix, SharedETags* shared, bool is_first,
                           bool only_children) {
  pugi::xml_document document;
  if (!LoadXml(body, document)) return Broken("broken XML");
  const pugi::xml_node root = document.child("ListBucketResult");
  const std::string_view truncated = Trim(root.child_value("IsTruncated"));
  if (truncated != "true" && truncated != "false") return Broken("no IsTruncated");
  const bool encoded = std::string_view(root.child_value("EncodingType")) == "url";

  if (shared != nullptr && is_first) NoteOnlyETag(root, *shared);
  Page page;
  std::unordered_map<std::string, uint64_t> size_by_etag;
  for (const pugi::xml_node item : root.children("Contents")) {
    const std::string key = encoded ? DecodeForm(item.child_value("Key")) : item.child_value("Key");
    const std::optional<uint64_t> size = ParseUnsigned(Trim(item.child_value("Size")));
    if (key.empty() || !key.starts_with(prefix)) return Broken("a key outside the prefix");
    if (!size || *size > kMaxObjectSize) return Broken("an object with no valid size");
    const int64_t mtime = ParseIsoTime(item.child_value("LastModified"));
    std::string version(BareETag(item.child_value("ETag")));
    if (!IsPlainVersion(version)) return Broken("an invalid ETag");
    const std::string_view tier = item.child_value("StorageClass");
    if (tier == "GLACIER" || tier == "DEEP_ARCHIVE")
      page.notice =
          "some objects, such as '" + key + "', are in Glacier; they can be read only once restored";
    const bool is_digest = IsDigestETag(version, *size) && (shared == nullptr || !shared->Contains(version));
    if (is_digest && shared != nullptr && size_by_etag.try_emplace(version, *size).first->second != *size)
      shared->Add(version, true);
    if (version.empty() || (!is_digest && mtime > 0)) {
      const std::string_view fraction = SplitAt(item.child_value("LastModified"), '.').second;
      version =
          S3Version::WithTime(version, mtime, fraction.substr(0, fraction.find_first_not_of("0123456789")));
    }
    page.objects.push_back({key.substr(prefix.size()), std::move(version), *size, mtime * kNanosPerSecond});
  }
  for (const pugi::xml_node item : root.children("CommonPrefixes")) {
    if (item.child("Prefix").empty()) continue;
    // Folders that stand in for their keys would be samples silently missing.
    if (!only_children) return Broken("folders where keys were asked for");
    const std::string folder = encoded ? DecodeForm(item.child_value("Prefix")) : item.child_value("Prefix");
    if (!folder.starts_with(prefix)) return Broken("a folder outside the prefix");
    page.folders.push_back(folder.substr(prefix.size()));
  }
  if (truncated == "true") {
    page.next_token = root.child_value("NextContinuationToken");
    if (page.next_token.empty() && !root.child("Marker").empty() && !page.objects.empty())
      page.next_token = fmt::format("{}{}{}", kMarkerMark, prefix, page.objects.back().path);
    if (page.next_token.empty()) return Broken("a partial page with no ListObjectsV2 token");
  }
  return page;
}

VersionSearch SearchVersions(std::string body, std::string_view key, std::string_view etag) {
  pugi::xml_document document;
  LoadXml(body, document);
  const pugi::xml_node root = document.child("ListVersionsResult");
  const bool encoded = std::string_view(root.child_value("EncodingType")) == "url";
  const auto is_key = [&](const char* text) { return (encoded ? DecodeForm(text) : text) == key; };
  for (const pugi::xml_node item : root.children("Version")) {
    if (is_key(item.child_value("Key")) && BareETag(item.child_value("ETag")) == etag)
      return {.id = item.child_value("VersionId")};
  }
  const bool more =
      Trim(root.child_value("IsTruncated")) == "true" && is_key(root.child_value("NextKeyMarker"));
  return {.next_marker = more ? root.child_value("NextVersionIdMarker") : ""};
}

}  // namespace feedfs
