#include "backends/s3_xml.h"

#include <algorithm>
#include <ctime>
#include <pugixml.hpp>

#include "backends/url.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr size_t kMaxMessageSize = 300;
constexpr uint64_t kMaxObjectSize = uint64_t{1} << 60;
constexpr int64_t kNanosPerSecond = 1'000'000'000;

// Keys may consist of spaces or hold line ends, so neither is touched.
constexpr unsigned kParseFlags = pugi::parse_cdata | pugi::parse_escapes | pugi::parse_ws_pcdata_single;

// "2024-01-01T00:00:00.000Z" to whole seconds, or 0 if it is something else.
int64_t ParseTime(std::string_view text) {
  if (text.size() < 19) return 0;
  const auto field = [&](size_t at, size_t size) {
    return static_cast<int>(ParseUnsigned(text.substr(at, size)).value_or(0));
  };
  const std::chrono::year_month_day date = std::chrono::year(field(0, 4)) / field(5, 2) / field(8, 2);
  if (!date.ok() || date.year() < std::chrono::year(1970) || date.year() > std::chrono::year(2250)) return 0;
  const int seconds = field(11, 2) * 3600 + field(14, 2) * 60 + field(17, 2);
  return std::chrono::sys_seconds(std::chrono::sys_days(date)).time_since_epoch().count() + seconds;
}

Status Broken(const std::string& what) {
  return {Code::kUnreachable, "the reply is not an S3 listing (" + what + ")"};
}

}  // namespace

std::string_view BareETag(std::string_view etag) {
  etag = Trim(etag);
  if (etag.starts_with("W/")) etag.remove_prefix(2);
  if (etag.size() >= 2 && etag.front() == '"' && etag.back() == '"') etag = etag.substr(1, etag.size() - 2);
  return etag;
}

Result<Page> ParseListPage(std::string body, std::string_view prefix) {
  pugi::xml_document document;
  if (!document.load_buffer_inplace(body.data(), body.size(), kParseFlags, pugi::encoding_utf8)) {
    return Broken("broken XML");
  }
  const pugi::xml_node root = document.child("ListBucketResult");
  const std::string_view truncated = Trim(root.child_value("IsTruncated"));
  if (truncated != "true" && truncated != "false") return Broken("no IsTruncated");
  const bool encoded = std::string_view(root.child_value("EncodingType")) == "url";

  Page page;
  for (const pugi::xml_node item : root.children("Contents")) {
    const std::string key = encoded ? DecodeForm(item.child_value("Key")) : item.child_value("Key");
    const std::optional<uint64_t> size = ParseUnsigned(Trim(item.child_value("Size")));
    if (key.empty() || !key.starts_with(prefix)) return Broken("a key outside the prefix");
    if (!size || *size > kMaxObjectSize) return Broken("an object with no valid size");
    const int64_t mtime = ParseTime(item.child_value("LastModified"));
    std::string version(BareETag(item.child_value("ETag")));
    // It goes back to the store in a header.
    if (!std::ranges::all_of(version, [](unsigned char c) { return c >= ' ' && c != '"' && c != 0x7f; })) {
      return Broken("an invalid ETag");
    }
    if (version.empty()) version = std::string(kTimeVersionMark) + std::to_string(mtime);
    page.objects.push_back({key.substr(prefix.size()), std::move(version), *size, mtime * kNanosPerSecond});
  }
  // Folders that stand in for their keys would be samples silently missing.
  if (!root.child("CommonPrefixes").child("Prefix").empty())
    return Broken("folders where keys were asked for");
  if (truncated == "true") {
    page.next_token = root.child_value("NextContinuationToken");
    if (page.next_token.empty()) return Broken("a partial page with no ListObjectsV2 token");
  }
  return page;
}

S3Error ParseS3Error(std::string body) {
  pugi::xml_document document;
  document.load_buffer_inplace(body.data(), body.size(), kParseFlags, pugi::encoding_utf8);
  const auto field = [&](const char* name) {
    return std::string(Trim(document.child("Error").child_value(name)).substr(0, kMaxMessageSize));
  };
  return {field("Code"), field("Message"), field("Region")};
}

}  // namespace feedfs
