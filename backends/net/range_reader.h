// Receives a GET of one range of one version of an object. No byte is passed on before the reply has shown
// that it is that version and that range, whether or not the server honours If-Match and Range.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "backends/net/transport.h"
#include "backends/source.h"

namespace feedfs {

// Fails unless the reply holds the right version.
using VersionCheck = std::function<Status(const HttpHead&)>;
// For those. `sent` is none if the reply does not say.
Status CompareVersions(std::optional<std::string_view> sent, std::string_view wanted);
// What a read fails with if its version is gone.
Status Changed(std::string_view cause);

std::unique_ptr<ReplyHandler> NewRangeReader(const ObjectRef& object, ByteRange range, VersionCheck check,
                                             std::shared_ptr<ReadSink> sink);
// "bytes=0-9".
std::string RangeValue(ByteRange range);
// A GET of `range`, with no Range header if that is the whole object.
HttpRequest RangeRequest(std::string url, const ObjectRef& object, ByteRange range);

struct ContentRange {
  ByteRange range;
  std::optional<uint64_t> total;
};
// "bytes 0-9/100" or "bytes 0-9/*".
std::optional<ContentRange> ParseContentRange(std::string_view text);
// An ETag without its quotes and weakness mark.
std::string_view BareETag(std::string_view etag);

}  // namespace feedfs
