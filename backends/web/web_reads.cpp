#include "backends/web/web_reads.h"

#include "backends/hub/hub_client.h"
#include "backends/net/range_reader.h"
#include "backends/web/web_version.h"
#include "base/log.h"

namespace feedfs {
namespace {

// Passing over this much costs less than a copy.
constexpr uint64_t kSmallObject = kMiB;

}  // namespace

// Starts a read again if its way turned out not to work, which shows before any byte.
class WebReads::Switch : public SinkRelay {
 public:
  Switch(WebReads& reads, Url url, ObjectRef object, ByteRange range, Way way, std::shared_ptr<ReadSink> sink)
      : SinkRelay(std::move(sink)),
        reads_(reads),
        url_(std::move(url)),
        object_(std::move(object)),
        range_(range),
        way_(way) {}

  void OnData(std::string_view bytes) override {
    range_.begin += bytes.size();
    next()->OnData(bytes);
  }
  void OnDone(Status status) override {
    if (status.code() == Code::kNoSpace) reads_.SetWay(object_, Way::kSkip);

    if (status.ok() || reads_.WayOf(object_) == way_) return next()->OnDone(std::move(status));
    reads_.Read(url_, object_, range_, next());
  }

 private:
  WebReads& reads_;
  const Url url_;
  const ObjectRef object_;
  ByteRange range_;
  const Way way_;
};

void WebReads::Read(const Url& url, const ObjectRef& object, ByteRange range,
                    std::shared_ptr<ReadSink> sink) {
  const Way way = WayOf(object);
  sink = std::make_shared<Switch>(*this, url, object, range, way, std::move(sink));
  if (way == Way::kSpool) {
    sink->OnRangeIgnored();
    return whole_.Read(object, range, std::move(sink), [&](std::unique_ptr<ReplyHandler> handler) {
      web_.transport().Send(web_.RequestFor(url, {.expected_size = object.size}), std::move(handler));
    });
  }
  const bool needs_range = way == Way::kRange && object.size > kSmallObject && range.size() != object.size;
  const auto check = [this, object, needs_range](const HttpHead& head) {
    FEEDFS_TRY(CheckWebVersion(head, object.version));
    if (head.status != 200 || !needs_range) return Status();
    SetWay(object, Way::kSpool);
    return UnavailableError("the server ignores ranges");
  };
  const auto send = [this, url, object, range, check,
                     sink = std::move(sink)](const Result<std::string>& place) {
    std::unique_ptr<ReplyHandler> reader = NewRangeReader(object, range, check, sink);
    if (!place.ok()) return reader->OnDone(place.status());
    const bool is_elsewhere = !place->starts_with(url.origin() + "/");
    web_.transport().Send(is_elsewhere ? locator_.ToCdn(url.ToString(), RangeRequest(*place, object, range))
                                       : web_.RequestFor(url, RangeRequest("", object, range)),
                          std::move(reader));
  };
  // The Hub counts each time that it is asked where a file is.
  if (range.size() == object.size || !IsHubFile(url)) return send(url.ToString());
  locator_.Locate(url.ToString(), web_.RequestFor(url), nullptr, send);
}

void WebReads::Stop() {
  // The sinks that either of them ends may read again.
  for (int round = 0; round < 3; ++round) {
    web_.transport().Stop();
    whole_.Drain();
  }
}

WebReads::Way WebReads::WayOf(const ObjectRef& object) {
  if (IsHashed(object.version)) return Way::kSpool;
  const Lock lock(mutex_);
  const auto found = ways_.find(object.key);
  return found == ways_.end() ? Way::kRange : found->second;
}

void WebReads::SetWay(const ObjectRef& object, Way way) {
  if (IsHashed(object.version)) return;
  const Lock lock(mutex_);
  if (ways_.empty())
    LogInfo("the server ignores ranges, so " + object.key + " and its like are downloaded from their start");
  ways_[object.key] = std::max(ways_[object.key], way);
}

}  // namespace feedfs
