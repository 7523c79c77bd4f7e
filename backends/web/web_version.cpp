#include "backends/web/web_version.h"

#include "backends/net/dates.h"
#include "backends/net/range_reader.h"
#include "base/text.h"

namespace feedfs {

std::string_view UrlPartOf(std::string_view version) {
  return version.substr(0, version.starts_with(kUrlMark) ? version.find(' ') + 1 : 0);
}

bool IsJustModified(const HttpHead& head, int64_t modified) {
  const int64_t sent = ParseHttpTime(head.Find("date").value_or(""));
  // A server's Date may lag its files' clock a little.
  const int64_t lead = modified - (sent != 0 ? sent : time(nullptr));
  return lead == 0 || lead == 1;
}

std::string VersionOf(const HttpHead& head) {
  const std::string_view etag = head.Find("etag").value_or("");
  const int64_t modified = ParseHttpTime(head.Find("last-modified").value_or(""));
  // Reproducible builds give every file one time in 1970, whatever it holds.
  constexpr int64_t kFirstDay = 86'400;
  const bool is_worthless = modified > kFirstDay && IsPlaceholderETag(BareETag(etag));
  if (!BareETag(etag).empty() && !etag.starts_with("W/") && IsPlainVersion(BareETag(etag)) && !is_worthless)
    return fmt::format("{}{}", kETagMark, BareETag(etag));
  return modified <= kFirstDay || IsJustModified(head, modified)
             ? ""
             : fmt::format("{}{}", kModifiedMark, modified);
}

Status CheckWebVersion(const HttpHead& head, std::string_view version) {
  if (IsHashed(version)) return {};
  const auto [mark, wanted] = SplitAt(ValidatorOf(version), ':');
  const bool by_time = ValidatorOf(version).starts_with(kModifiedMark);
  const std::optional<std::string_view> sent = head.Find(by_time ? "last-modified" : "etag");
  if (!sent) return CompareVersions(sent, wanted);
  if (by_time) return CompareVersions(std::to_string(ParseHttpTime(*sent)), wanted);
  // It is made weak by whatever recodes the bytes on their way.
  if (sent->starts_with("W/") && BareETag(*sent) == wanted)
    return UnavailableError("the reply was altered on its way");
  return CompareVersions(BareETag(*sent), wanted);
}

}  // namespace feedfs
