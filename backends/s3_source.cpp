#include "backends/s3_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "backends/parallel_list.h"
#include "backends/s3_bucket.h"
#include "backends/s3_read.h"
#include "backends/s3_xml.h"
#include "base/file.h"
#include "base/units.h"

namespace feedfs {
namespace {

// A thousand keys of the greatest length, each byte escaped, make 3 MiB.
constexpr size_t kMaxPageSize = 64 * kMiB;

class PageReader : public S3Handler {
 public:
  PageReader(std::string prefix, PageCallback done) : prefix_(std::move(prefix)), done_(std::move(done)) {}

  Status OnHead(const HttpHead&) override { return {}; }
  Status OnBody(std::string_view bytes) override {
    if (body_.append(bytes).size() <= kMaxPageSize) return {};
    return {Code::kInvalid, "a page is larger than " + FormatSize(kMaxPageSize) + "; check --endpoint-url"};
  }
  void OnDone(Status status) override {
    done_(status.ok() ? ParseListPage(std::move(body_), prefix_) : Result<Page>(std::move(status)));
  }

 private:
  const std::string prefix_;
  const PageCallback done_;
  std::string body_;
};

// Notes whether anything was listed, on the way to another sink.
class CountingSink : public ListSink {
 public:
  explicit CountingSink(ListSink& next) : next_(next) {}
  Status Add(std::span<const ListedObject> objects) override {
    count += objects.size();
    return next_.Add(objects);
  }
  void Restart() override {
    count = 0;
    next_.Restart();
  }

  size_t count = 0;

 private:
  ListSink& next_;
};

class KeepFirstSink : public ListSink {
 public:
  Status Add(std::span<const ListedObject> objects) override {
    if (!first && !objects.empty()) first = objects.front();
    return {};
  }
  void Restart() override { first.reset(); }

  std::optional<ListedObject> first;
};

// The endpoint is part of the data's address, wherever it came from. The rest is kept only if it was a flag.
SourceSettings ToRemember(const S3Config& config, SourceOptions options) {
  options.endpoint_url = config.endpoint ? config.endpoint->ToString() : std::string(kAwsEndpoint);
  if (!options.ca_bundle.empty()) options.ca_bundle = ResolvePath(options.ca_bundle);
  return options.ToSettings();
}

class S3Source : public Source {
 public:
  S3Source(S3Config config, const std::string& bucket, std::string prefix, const SourceOptions& options)
      : name_("s3://" + bucket + (prefix.empty() ? "" : "/") + prefix),
        // A bucket's name is unique across the regions of one AWS partition.
        store_(fmt::format("s3 {} {}", config.endpoint ? config.endpoint->ToString() : "aws", bucket)),
        prefix_(std::move(prefix)),
        settings_(ToRemember(config, options)),
        retry_for_(options.retry_for),
        bucket_(std::move(config), bucket, options.retry_for) {}

  const std::string& name() const override { return name_; }
  const std::string& store() const override { return store_; }
  SourceSettings settings() const override { return settings_; }

  Result<std::string> List(ListSink& sink) override {
    const std::string root = prefix_.empty() ? "" : prefix_ + "/";
    CountingSink counted(sink);
    const auto fetch = [&](const PageRequest& page, PageCallback done) {
      FetchPage(root, page, 1000, std::move(done));
    };
    FEEDFS_TRY(Describe(ListInParallel(fetch, retry_for_, counted)));
    if (counted.count > 0) return root;
    if (prefix_.empty()) return Status(Code::kNotFound, name_ + " is empty; check the bucket's name");
    return ListSingleObject(sink);
  }

  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) override {
    ReadFromS3(bucket_, object, range, std::move(sink));
  }

  void Stop() override { bucket_.Stop(); }

 private:
  void FetchPage(const std::string& prefix, const PageRequest& page, int max_keys, PageCallback done) {
    std::string query = page.token.empty() ? "" : "continuation-token=" + EncodeQueryValue(page.token) + "&";
    query += fmt::format("encoding-type=url&list-type=2&max-keys={}&prefix={}", max_keys,
                         EncodeQueryValue(prefix));
    if (page.token.empty() && !page.start_after.empty()) {
      query += "&start-after=" + EncodeQueryValue(prefix + page.start_after);
    }
    bucket_.Get({.query = std::move(query), .expected_size = 256 * kKiB},
                std::make_unique<PageReader>(prefix, std::move(done)));
  }

  // The prefix is no folder. If it is a whole key, that is the first of the keys that begin with it.
  Result<std::string> ListSingleObject(ListSink& sink) {
    KeepFirstSink nearest;
    const auto fetch = [&](const PageRequest& request, PageCallback done) {
      FetchPage(prefix_, request, 1, [done = std::move(done)](Result<Page> page) {
        if (page.ok() && !page->objects.empty()) page->next_token.clear();
        done(std::move(page));
      });
    };
    FEEDFS_TRY(Describe(ListInParallel(fetch, retry_for_, nearest)));
    if (!nearest.first) {
      return Status(Code::kNotFound,
                    "there is nothing under " + name_ + "; check the prefix, letter case included");
    }
    if (const std::string& rest = nearest.first->path; !rest.empty()) {
      return Status(Code::kNotFound, fmt::format("there is nothing under {0}; did you mean {0}{1}?", name_,
                                                 rest.substr(0, rest.find('/'))));
    }
    const size_t name_start = prefix_.rfind('/') + 1;
    nearest.first->path = prefix_.substr(name_start);
    FEEDFS_TRY(sink.Add({&*nearest.first, 1}));
    return prefix_.substr(0, name_start);
  }

  Status Describe(const Status& status) const {
    if (status.ok()) return status;
    std::string message = fmt::format("cannot list {}: {}", name_, status.message());
    if (status.code() == Code::kUnreachable) {
      message +=
          fmt::format("; check the network and the endpoint ({}; set with --endpoint-url)", bucket_.where());
    } else if (status.transient()) {
      message += "; try again later, or wait longer with --retry-for";
    } else if (status.code() == Code::kStale) {
      // The store took the bucket for a key.
      message += "; check that --endpoint-url does not end in the bucket's name";
    }
    return {status.code(), message};
  }

  const std::string name_;
  const std::string store_;
  const std::string prefix_;  // With no slash at the end.
  const SourceSettings settings_;
  const Duration retry_for_;
  S3Bucket bucket_;
};

}  // namespace

Result<std::unique_ptr<Source>> NewS3Source(const std::string& location, const SourceOptions& options) {
  const size_t slash = std::min(location.find('/'), location.size());
  const std::string bucket = location.substr(0, slash);
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  };
  if (bucket.empty() || bucket.front() == '.' || !std::ranges::all_of(bucket, allowed)) {
    return Status(
        Code::kInvalid,
        "the bucket's name must be letters, digits, dots and dashes; write s3://bucket/prefix, and give "
        "a host with --endpoint-url");
  }
  std::string prefix = location.substr(std::min(slash + 1, location.size()));
  if (prefix.ends_with('/')) prefix.pop_back();
  FEEDFS_ASSIGN(S3Config config, LoadS3Config(options));
  return {std::make_unique<S3Source>(std::move(config), bucket, std::move(prefix), options)};
}

}  // namespace feedfs
