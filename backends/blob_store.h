// A place that the user has named for feedfs to write to, such as a shared cache. It is never a Source.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "backends/source.h"

namespace feedfs {

// Thread-safe. Each call makes one attempt and returns at once. `done` runs exactly once, on another thread,
// and must not block.
class BlobStore {
 public:
  struct Blob {
    std::string bytes;  // Fewer than were asked for, or none, if it ends sooner.
    Duration age{};     // At least, by the store's clock. 0 if that is not known.
  };
  enum class Outcome {
    kWritten,
    kExists,
    kUnsupported,  // The store cannot write only if a key is new.
  };

  virtual ~BlobStore() = default;
  // As people write it.
  virtual const std::string& name() const = 0;
  // `key` is appended to the name, and may be empty. kNotFound means only that there is no such key.
  virtual void Get(const std::string& key, std::optional<ByteRange> range, Duration timeout,
                   std::function<void(Result<Blob>)> done) = 0;
  virtual void Put(const std::string& key, std::string bytes, bool only_if_new, Duration timeout,
                   std::function<void(Result<Outcome>)> done) = 0;
  // Ends what is in flight or comes later with kCancelled, and waits for the former.
  virtual void Stop() = 0;
};

bool IsS3Url(std::string_view url);
// `url` is s3://bucket/prefix. In messages, `flag_prefix` stands for the dashes of --endpoint-url and
// --profile.
Result<std::unique_ptr<BlobStore>> OpenBlobStore(const std::string& url, const SourceOptions& options,
                                                 const std::string& flag_prefix = "--");

}  // namespace feedfs
