// Lists a store that pages through sorted keys, many pages at a time.
//
// A range lists the keys in (low, high], and stops at the first key above. While there is room for more
// requests, a range that returns a full page cuts what is left of its range into further ranges. The cuts are
// guesses (key_cuts.h); a bad one costs a request, never a key.
//
// The result is only as right as the store's order, so that is checked: each page must ascend, and the first
// key that a range saw beyond its range must be the first that the next range saw. If not, as with a store
// that sorts otherwise or ignores the starting point, the listing starts again, one page after another.
#pragma once

#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "backends/source.h"

namespace feedfs {

struct PageRequest {
  std::string start_after;  // Exclusive; need not exist. Empty for the very beginning.
  std::string token;        // From the page before. Overrides start_after.
  // These two are for listing by folder (folder_list.h).
  std::string folder;  // Only the paths that begin so.
  bool only_children = false;
};

struct Page {
  std::vector<ListedObject> objects;
  std::string next_token;  // Empty on the last page.
  std::vector<std::string>
      folders;         // Paths, with their slashes, if they were asked for in place of their objects.
  std::string notice;  // Something about an object here that the user should know.
};

// Notices a store whose pages would never end.
class PagingCheck {
 public:
  // For each page in turn.
  Status Add(const Page& page);

 private:
  std::unordered_set<uint64_t> tokens_;      // Their hashes.
  std::unordered_set<uint64_t> last_paths_;  // Likewise, of each page.
  size_t pages_in_vain_ = 0;
};

using PageCallback = std::function<void(Result<Page>)>;
// Makes one attempt, and calls back exactly once, from any thread.
using PageFetcher = std::function<void(const PageRequest&, PageCallback)>;

inline constexpr uint64_t kMaxObjectSize = uint64_t{1} << 60;

// Blocks until `sink` has every object. A page is retried for `retry_for`; but a store that has never
// answered gets only a few seconds, since its address is probably wrong.
Status ListInParallel(const PageFetcher& fetch, Duration retry_for, ListSink& sink);

}  // namespace feedfs
