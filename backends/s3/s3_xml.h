// Reads the XML of S3's replies, which is not trusted to be whole or sensible.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "backends/listing/parallel_list.h"
#include "base/mutex.h"

namespace feedfs {

// An object's version is its ETag, if that can be a digest of its bytes. Gateways over ordinary folders give
// all files one ETag, or none. Then the version is "mtime SECONDS", and after another space the fraction of
// that second, and after a third the ETag.
inline constexpr std::string_view kTimeVersionMark = "mtime ";

struct S3Version {
  static S3Version Parse(std::string_view version);

  // For an object whose ETag is not enough. `fraction` is the digits after its time's second.
  static std::string WithTime(std::string_view etag, int64_t seconds, std::string_view fraction);

  std::string_view etag;           // May be empty.
  std::optional<int64_t> seconds;  // Only if the ETag is not enough.
};

// The ETags that a store has given to objects of different sizes, or to all of a listing's first page.
// Thread-safe.
class SharedETags {
 public:
  // It is `late` if objects may have been listed by it.
  void Add(const std::string& etag, bool late);
  bool Contains(const std::string& etag) const;
  size_t late_ones() const;

 private:
  mutable Mutex mutex_;
  std::set<std::string> etags_ GUARDED_BY(mutex_);
  size_t late_ones_ GUARDED_BY(mutex_) = 0;
};

// Begins the token of a store that has only the first version of ListObjects. The last key follows.
inline constexpr std::string_view kMarkerMark = "marker ";

// A page of ListObjectsV2, with paths relative to `prefix`. Anything amiss is kUnreachable, so it is retried.
// What it adds to `shared` counts for later pages.
Result<Page> ParseListPage(std::string body, std::string_view prefix, SharedETags* shared = nullptr,
                           bool is_first = false, bool only_children = false);

// Both are empty if the version is not there.
struct VersionSearch {
  std::string id;
  std::string next_marker;
};
// Looks for a version of `key` in a page of ListObjectVersions.
VersionSearch SearchVersions(std::string body, std::string_view key, std::string_view etag);

}  // namespace feedfs
