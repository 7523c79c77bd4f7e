// The versions of files on web servers. They are stored, and are one of:
//   etag:TEXT      a strong ETag
//   time:SECONDS   Last-Modified
//   hash:HEX       the fingerprint of the bytes, for a file with neither of those or with no length
// "url:HEX " stands before them if the file's key does not tell its URL from every other.
#pragma once

#include <string>
#include <string_view>

#include "backends/net/http_client.h"

namespace feedfs {

inline constexpr std::string_view kETagMark = "etag:";
inline constexpr std::string_view kModifiedMark = "time:";
inline constexpr std::string_view kHashMark = "hash:";
inline constexpr std::string_view kUrlMark = "url:";

// The part that tells the URL, with its space, or "".
std::string_view UrlPartOf(std::string_view version);
inline std::string_view ValidatorOf(std::string_view version) {
  return version.substr(UrlPartOf(version).size());
}
inline bool IsHashed(std::string_view version) { return ValidatorOf(version).starts_with(kHashMark); }

// Whether `modified` is the very second of the reply, in which the file may change again and keep its time.
bool IsJustModified(const HttpHead& head, int64_t modified);
// The best that the reply offers, or "".
std::string VersionOf(const HttpHead& head);
// Fails unless the reply holds `version`. A hash is for the caller to check.
Status CheckWebVersion(const HttpHead& head, std::string_view version);

}  // namespace feedfs
