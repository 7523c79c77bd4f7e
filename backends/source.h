// What every store offers: a listing, and ranged reads of one version of an object.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/byte_range.h"
#include "base/clock.h"
#include "base/status.h"

namespace feedfs {

struct Unpacking;

// One version of one object.
struct ObjectRef {
  std::string key;      // Its full name in the store.
  std::string version;  // Opaque. Whenever the bytes differ, so does this.
  uint64_t size = 0;
  uint32_t source = 0;  // Its number in a SourceSet.
  // Set for one that is in no store, but is made from another. It never reaches a ByteSource.
  std::shared_ptr<const Unpacking> unpacking;
};

struct ListedObject {
  std::string path;  // Relative to the listing's root. A folder's ends in '/'.
  std::string version;
  uint64_t size = 0;
  int64_t mtime_ns = 0;
  bool readable = true;  // False for what has a name but no bytes, such as a socket or a dangling link.
};

// Receives a listing, in any order. Calls never overlap.
class ListSink {
 public:
  virtual ~ListSink() = default;
  // An error ends the listing.
  virtual Status Add(std::span<const ListedObject> objects) = 0;
  // Forgets all that was added: the listing begins again.
  virtual void Restart() = 0;
};

// Receives one read, on a thread of the source's. Neither call may block.
class ReadSink {
 public:
  virtual ~ReadSink() = default;
  // The next bytes of the range. They belong to the version asked for even if the read fails later.
  virtual void OnData(std::string_view bytes) = 0;
  // The last call, made exactly once. Ok means that the whole range arrived.
  virtual void OnDone(Status status) = 0;
};

// Where objects' bytes come from. Any number of threads may share one.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // The Source::store() that holds `object`.
  virtual const std::string& StoreOf(const ObjectRef& object) const = 0;
  // Makes one attempt to read `range`, which is not empty, and returns at once without calling `sink`.
  // kStale means that this version is gone.
  virtual void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) = 0;
  // Ends the reads in flight and waits for their sinks. No call may overlap or follow this one.
  virtual void Stop() = 0;
};

// What it takes to reach a source again, by the name of the flag. They are stored, and never hold a secret.
using SourceSettings = std::map<std::string, std::string>;
// Drops those that name something on this machine.
void KeepPortable(SourceSettings& settings);

struct SourceAddress {
  std::string name;
  std::string store;
  SourceSettings settings;

  bool operator==(const SourceAddress&) const = default;
  // Tells this dataset from every other.
  std::string identity() const { return store + '\n' + name; }
};

// The objects of one dataset.
class Source : public ByteSource {
 public:
  // The dataset as people write it, such as s3://bucket/prefix.
  virtual const std::string& name() const = 0;
  // Names the space in which keys are unique, such as one bucket at one endpoint. Holds no secret.
  virtual const std::string& store() const = 0;
  const std::string& StoreOf(const ObjectRef&) const final { return store(); }
  virtual SourceSettings settings() const { return {}; }
  SourceAddress address() const { return {name(), store(), settings()}; }

  // Blocks until `sink` has every object, retrying transient failures. Returns the listing's root: an
  // object's key is the root followed by its path.
  virtual Result<std::string> List(ListSink& sink) = 0;
};

// As an endpoint: AWS itself, whatever the environment and the profile say.
inline constexpr std::string_view kAwsEndpoint = "aws";

struct SourceOptions {
  std::string endpoint_url;
  std::string region;
  std::string profile;
  std::string ca_bundle;
  bool no_sign_request = false;
  // Reads will not be asked for, so the source needs no credentials.
  bool offline = false;
  Duration retry_for = std::chrono::minutes(10);

  // The flags that were given.
  SourceSettings ToSettings() const;
  // With `settings` in place of its flags; or if `keep_flags`, only of those that were not given.
  SourceOptions With(const SourceSettings& settings, bool keep_flags) const;
};

// Whether a SOURCE argument is a path rather than a URL.
bool IsLocalPath(std::string_view spelling);

// Understands a SOURCE argument. Touches no network.
Result<std::unique_ptr<Source>> OpenSource(const std::string& spelling, const SourceOptions& options);

}  // namespace feedfs
