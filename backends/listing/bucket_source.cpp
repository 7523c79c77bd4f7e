#include "backends/listing/bucket_source.h"

#include <algorithm>
#include <cctype>

#include "backends/listing/crawl.h"
#include "backends/listing/folder_list.h"
#include "backends/net/dates.h"
#include "backends/net/range_reader.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"

namespace feedfs {
namespace {

// Counts objects and puts `start` before their paths, on the way to another sink.
class Relay : public ListSink {
 public:
  Relay(ListSink& next, std::string start) : next_(next), start_(std::move(start)) {}
  Status Add(std::span<const ListedObject> objects) override {
    count += objects.size();
    if (start_.empty()) return next_.Add(objects);
    std::vector<ListedObject> whole(objects.begin(), objects.end());
    for (ListedObject& object : whole) object.path.insert(0, start_);
    return next_.Add(whole);
  }
  void Restart() override {
    count = 0;
    next_.Restart();
  }

  size_t count = 0;

 private:
  ListSink& next_;
  const std::string start_;
};

Status NothingUnder(const std::string& name) {
  return NotFoundError("there is nothing under " + name + "; check the prefix, letter case included");
}

}  // namespace

std::optional<BucketLocation> BucketLocation::Parse(std::string_view text) {
  auto [bucket, prefix] = SplitAt(text, '/');
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  };
  if (bucket.empty() || bucket.front() == '.' || !std::ranges::all_of(bucket, allowed)) return std::nullopt;
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  return BucketLocation{std::string(bucket), std::string(prefix)};
}

Result<ListedObject> ObjectOfHead(const HttpHead& head) {
  if (head.Find("content-type").value_or("").ends_with("directory")) return NotFoundError("it is a folder");
  const std::optional<uint64_t> size = ParseUnsigned(head.Find("content-length").value_or(""));
  const std::string_view etag = BareETag(head.Find("etag").value_or(""));
  const int64_t modified = ParseHttpTime(head.Find("last-modified").value_or(""));
  if (!size || *size > kMaxObjectSize || !IsPlainVersion(etag) || (etag.empty() && modified == 0))
    return IoError("the store does not tell the object's size and version");
  return ListedObject{"", std::string(etag), *size, modified * kNanosPerSecond};
}

BucketSource::BucketSource(SourceAddress address, std::string prefix, std::string endpoint,
                           Duration retry_for, Listing listing)
    : address_(std::move(address)),
      prefix_(std::move(prefix)),
      endpoint_(std::move(endpoint)),
      retry_for_(retry_for),
      listing_(listing) {}

Result<std::string> BucketSource::List(ListSink& sink) {
  const std::string root = prefix_.empty() ? "" : prefix_ + "/";
  const std::string wanted = sink.wanted_prefix();
  const std::string start(listing_ == Listing::kFromAnyFolder ? FolderOf(wanted) : wanted);
  Relay relay(sink, start);
  sink.NoteRoot(root);
  const Status listed = Describe(ListKeys(root + start, relay));
  const bool is_pattern = !sink.wanted_names().empty();
  const bool may_not_list =
      listed.code() == Code::kDenied && relay.count == 0 && (is_pattern || !prefix_.empty());
  if (may_not_list && is_pattern) {
    FEEDFS_TRY(StatEach(root, sink.wanted_names(), listed, sink));
    return root;
  }
  if (!may_not_list) FEEDFS_TRY(listed);
  if (relay.count > 0 || !wanted.empty()) return root;
  if (prefix_.empty()) return NotFoundError(name() + " is empty; check the bucket's name");
  if (!may_not_list && listing_ != Listing::kFromAnyFolder) return ListSingleObject(sink);
  const std::string folder(FolderOf(prefix_));
  const std::string only(NameOf(prefix_));
  sink.NoteRoot(folder);
  FEEDFS_TRY(StatEach(folder, {&only, 1}, listed, sink));
  return folder;
}

Status BucketSource::StatEach(const std::string& root, std::span<const std::string> names,
                              const Status& listed, ListSink& sink) {
  constexpr size_t kThreads = 48;
  Crawl crawl(sink, retry_for_, kThreads);
  const auto stat = [&](const std::string& path) -> Status {
    Result<ListedObject> object = crawl.Retry<ListedObject>([&] { return Stat(root + path); });
    if (object.ok() && object->size == 0 && !listed.ok())
      return listed.Wrap("", fmt::format(". '{}' is empty, and may stand for a folder", path));
    if (object.ok()) {
      object->path = path;
      return crawl.Emit({&*object, 1});
    }
    const Code code = object.status().code();
    if (code != Code::kNotFound && code != Code::kDenied) return Describe(object.status());
    if (listed.ok()) return code == Code::kNotFound ? NothingUnder(name()) : Describe(object.status());
    return listed.Wrap("", fmt::format(". Nor is there an object '{}' that may be read", path));
  };
  return crawl.Run([&] {
    // If the first is refused, so are the others.
    FEEDFS_TRY(stat(names.front()));
    for (const std::string& path : names.subspan(1)) crawl.Add([&] { return stat(path); });
    return Status();
  });
}

Status BucketSource::ListKeys(const std::string& prefix, ListSink& sink) {
  const auto fetch = [&](const PageRequest& page, PageCallback done) {
    FetchPage(prefix, page, false, std::move(done));
  };
  return (listing_ == Listing::kFromAnyKey ? ListInParallel : ListByFolder)(fetch, retry_for_, sink);
}

std::unique_ptr<ReplyHandler> BucketSource::ReceivePage(std::function<Result<Page>(std::string)> parse,
                                                        PageCallback done) {
  return CollectReply([this, parse = std::move(parse), done = std::move(done)](Result<Reply> reply) {
    Result<Page> page = reply.ok() ? parse(std::move(reply->body)) : reply.status();
    if (page.ok() && !page->notice.empty() && !noticed_.exchange(true)) LogWarning(page->notice);
    done(std::move(page));
  });
}

// The prefix is no folder. If it is a whole key, that is the first of the keys that begin with it.
Result<std::string> BucketSource::ListSingleObject(ListSink& sink) {
  ObjectList nearest;
  const auto fetch = [&](const PageRequest& request, PageCallback done) {
    FetchPage(prefix_, request, true, [done = std::move(done)](Result<Page> page) {
      if (page.ok() && !page->objects.empty()) page->next_token.clear();
      done(std::move(page));
    });
  };
  FEEDFS_TRY(Describe(ListInParallel(fetch, retry_for_, nearest)));
  if (nearest.objects.empty()) return NothingUnder(name());
  const std::string& rest = nearest.objects[0].path;
  if (rest == "/") return NotFoundError(name() + " is an empty folder; check the prefix");
  if (!rest.empty()) {
    return NotFoundError("there is nothing under {0}; did you mean {0}{1}?", name(),
                         rest.substr(0, rest.find('/')));
  }
  const size_t name_start = prefix_.rfind('/') + 1;
  nearest.objects[0].path = prefix_.substr(name_start);
  FEEDFS_TRY(sink.Add({&nearest.objects[0], 1}));
  return prefix_.substr(0, name_start);
}

Status BucketSource::Describe(const Status& status) const {
  return CannotList(name(), status, fmt::format("the endpoint ({}; set with --endpoint-url)", endpoint_));
}

}  // namespace feedfs
