// Replies whose end only the connection's closing marks, so that one which is cut short looks whole.
#pragma once

#include <string>
#include <utility>

#include "base/status.h"

namespace feedfs {

// Calls `fetch` until a reply marks its end, or one agrees with the longest before it. A Reply has a `head`.
// `summarise` gives a Result of its size and a hash of its body.
template <typename Reply, typename Fetch, typename Summarise>
Result<Reply> Confirm(Reply reply, const Fetch& fetch, const Summarise& summarise) {
  constexpr int kMostDownloads = 5;
  std::pair<uint64_t, std::string> longest;
  for (int downloads = 1; !reply.head.MarksItsEnd(); ++downloads) {
    FEEDFS_ASSIGN(const auto latest, summarise(reply));
    if (downloads > 1 && latest == longest) break;
    if (downloads == kMostDownloads) {
      return IoError(
          "the server gives no length, and no two downloads agree, so they may be cut short; try again, or "
          "use a copy");
    }
    if (latest.first >= longest.first) longest = latest;
    FEEDFS_ASSIGN(reply, fetch());
  }
  return reply;
}

}  // namespace feedfs
