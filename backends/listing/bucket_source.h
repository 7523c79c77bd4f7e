// What S3, GCS and Azure have in common: a prefix, or a single object, in a store that lists its keys in
// pages.
#pragma once

#include <atomic>
#include <string>

#include "backends/listing/parallel_list.h"
#include "backends/net/transport.h"
#include "base/hash.h"

namespace feedfs {

struct BucketLocation {
  // "bucket" or "bucket/prefix", taken literally. None if the bucket's name is none that a store allows.
  static std::optional<BucketLocation> Parse(std::string_view text);
  std::string ToString() const { return bucket + (prefix.empty() ? "" : "/") + prefix; }

  std::string bucket;
  std::string prefix;  // With no slash at the end.
};

// For ListedObject::content. `digest` may be empty.
inline uint64_t ContentOfDigest(std::string_view digest) { return digest.empty() ? 0 : HashTo64(digest); }

// Its size, time and ETag, from the reply to a HEAD.
Result<ListedObject> ObjectOfHead(const HttpHead& head);

class BucketSource : public Source {
 public:
  enum class Listing {
    kFromAnyKey,
    kFromAnyPrefix,
    kFromAnyFolder,  // And in no order.
  };

  // `endpoint` is for messages.
  BucketSource(SourceAddress address, std::string prefix, std::string endpoint, Duration retry_for,
               Listing listing = Listing::kFromAnyKey);

  const std::string& name() const final { return address_.name; }
  const std::string& store() const final { return address_.store; }
  SourceSettings settings() const final { return address_.settings; }
  Result<std::string> List(ListSink& sink) final;

 protected:
  // One attempt at a page of the keys that begin with `prefix`, with paths that follow it. `few` asks for
  // one.
  virtual void FetchPage(const std::string& prefix, const PageRequest& page, bool few, PageCallback done) = 0;
  // Likewise all of them.
  virtual Status ListKeys(const std::string& prefix, ListSink& sink);
  // One attempt to learn of an object without listing. Its path is left empty.
  virtual Result<ListedObject> Stat(const std::string& key) = 0;
  // Parses a reply for FetchPage, and logs the first notice.
  std::unique_ptr<ReplyHandler> ReceivePage(std::function<Result<Page>(std::string)> parse,
                                            PageCallback done);

 private:
  Result<std::string> ListSingleObject(ListSink& sink);
  // `listed` is how the listing went.
  Status StatEach(const std::string& root, std::span<const std::string> names, const Status& listed,
                  ListSink& sink);
  Status Describe(const Status& status) const;

  const SourceAddress address_;
  const std::string prefix_;
  const std::string endpoint_;
  const Duration retry_for_;
  const Listing listing_;
  std::atomic<bool> noticed_ = false;
};

}  // namespace feedfs
