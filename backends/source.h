// What every store offers: a listing, and ranged reads of one version of an object.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_range.h"
#include "base/clock.h"
#include "base/status.h"

namespace feedfs {

class SourceContext;

// How an object that is in no store is made from another.
class Derivation {
 public:
  virtual ~Derivation() = default;
  // `range`, and what else is made in getting to it.
  virtual ByteRange Widen(ByteRange range) const = 0;
};

class Packer;
struct ObjectRef;

// Objects of one source that are read as one, end to end.
class Joining {
 public:
  virtual ~Joining() = default;
  // The one that holds `offset`, and where it begins.
  virtual std::pair<ObjectRef, uint64_t> PartAt(uint64_t offset) const = 0;
};

// One version of one object.
struct ObjectRef {
  std::string key;      // Its full name in the store.
  std::string version;  // Opaque. Whenever the bytes differ, so does this.
  uint64_t size = 0;
  uint32_t source = 0;                           // Its number in a SourceSet.
  std::shared_ptr<const Derivation> derivation;  // An object that has one never reaches a ByteSource.
  std::shared_ptr<const Packer> packer;          // Null unless there is a shared cache.
  uint64_t number = 0;                           // By which `packer` knows this object.
  std::shared_ptr<const Joining> joining;        // If it has one, only its parts reach a ByteSource.

  // All that fetching `range` brings.
  ByteRange Widen(ByteRange range) const {
    return derivation && !range.empty() ? derivation->Widen(range) : range;
  }
};

// Small objects that a shared cache holds as one, end to end.
struct Pack {
  std::vector<ObjectRef> members;
  bool is_worth_keeping = false;  // This machine has room for them all, and will want several.
};
inline constexpr uint64_t kPackSize = 1 << 20;  // At most.

class Packer {
 public:
  virtual ~Packer() = default;
  // Empty if that object is in none.
  virtual Pack PackOf(uint64_t number) const = 0;
};

// A file in a repository has the version "git:BLOB@COMMIT". Its commit says where to fetch it, and nothing of
// its bytes, so it is left out wherever versions are compared.
inline constexpr std::string_view kGitVersionMark = "git:";
inline std::string_view WithoutCommit(std::string_view version) {
  return version.starts_with(kGitVersionMark) ? version.substr(0, version.find('@')) : version;
}

// Whether `version` can go back to its store in a header, between quotes.
bool IsPlainVersion(std::string_view version);

// As 1 is, and one that repeats itself: 0000... or deadbeefdeadbeef...
bool IsPlaceholderETag(std::string_view etag);
// Whether it looks like the MD5 of `size` bytes, or of their parts as S3 has it, and not like a placeholder.
bool IsDigestETag(std::string_view etag, uint64_t size);

struct ListedObject {
  std::string path;  // Relative to the listing's root. A folder's ends in '/'.
  std::string version;
  uint64_t size = 0;
  int64_t mtime_ns = 0;
  bool readable = true;  // False for what has a name but no bytes, such as a socket or a dangling link.
  // Equal for objects with the same bytes, where the listing shows that and `version` does not; or 0.
  uint64_t content = 0;
  std::string download_name;  // That a web server gives it, if that is another.
};

// Receives a listing, in any order. Calls never overlap.
class ListSink {
 public:
  virtual ~ListSink() = default;
  // An error ends the listing.
  virtual Status Add(std::span<const ListedObject> objects) = 0;
  // Forgets all that was added: the listing begins again.
  virtual void Restart() = 0;
  // Told before the objects, for a sink that will end the listing early and so not get its result.
  virtual void NoteRoot(const std::string& /*root*/) {}
  // A source may leave out the paths that do not begin so.
  virtual std::string wanted_prefix() const { return ""; }
  // If not empty, only these files or folders are wanted. A source that may not list can ask for each.
  virtual std::span<const std::string> wanted_names() const { return {}; }
};

// Holds a short listing in memory, and ends one of more than `most` objects with kCancelled.
struct ObjectList : ListSink {
  explicit ObjectList(size_t limit = SIZE_MAX) : most(limit) {}
  Status Add(std::span<const ListedObject> more) override {
    objects.insert(objects.end(), more.begin(), more.end());
    return objects.size() > most ? Status(Code::kCancelled, "") : Status();
  }
  void Restart() override { objects.clear(); }

  const size_t most;
  std::vector<ListedObject> objects;
};

// Receives one read, on a thread of the source's. Neither call may block.
class ReadSink {
 public:
  virtual ~ReadSink() = default;
  // The next bytes of the range. They belong to the version asked for even if the read fails later.
  virtual void OnData(std::string_view bytes) = 0;
  // The last call, made exactly once. Ok means that the whole range arrived.
  virtual void OnDone(Status status) = 0;
  // Whether a reader is waiting, in which case a source that queues requests takes this one first.
  virtual bool is_urgent() const { return false; }
  // Whether the rest is no longer wanted. A source may then end the read early.
  virtual bool is_abandoned() const { return false; }
  // Whether it is sent beside another read of the same bytes, which is slow.
  virtual bool is_hedge() const { return false; }
  // The store sends whole objects only, though the right bytes arrive. It may be called from within Read.
  virtual void OnRangeIgnored() {}
};

// Passes a read on to another sink, except for its end.
class SinkRelay : public ReadSink {
 public:
  explicit SinkRelay(std::shared_ptr<ReadSink> next) : next_(std::move(next)) {}
  void OnData(std::string_view bytes) override { next_->OnData(bytes); }
  bool is_urgent() const final { return next_->is_urgent(); }
  bool is_abandoned() const final { return next_->is_abandoned(); }
  void OnRangeIgnored() final { next_->OnRangeIgnored(); }

 protected:
  const std::shared_ptr<ReadSink>& next() const { return next_; }

 private:
  const std::shared_ptr<ReadSink> next_;
};

// Where objects' bytes come from. Any number of threads may share one.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // The Source::store() that holds `object`.
  virtual const std::string& StoreOf(const ObjectRef& object) const = 0;
  // Whether another machine would mean other bytes by the same store and key.
  virtual bool IsOfThisMachine(const ObjectRef& /*object*/) { return false; }
  // Makes one attempt to read `range`, which is not empty, and returns at once without calling `sink`.
  // kStale means that this version is gone. If it throws, `sink` is never called.
  virtual void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) = 0;
  // Ends the reads in flight and waits for their sinks. No call may overlap or follow this one.
  virtual void Stop() = 0;
};

// What it takes to reach a source again, by the name of the flag. They are stored, and never hold a secret.
using SourceSettings = std::map<std::string, std::string>;
// Drops those that name something on this machine, and marks the endpoint as one that nobody there has
// chosen.
void KeepPortable(SourceSettings& settings);

// Supplies what views of versions 1 and 2 did not store for the source `name`: that an S3 endpoint is the
// user's own, and that a list which is not Unicode is in Windows-1252.
void MigrateSettings(std::string_view name, SourceSettings& settings);

struct SourceAddress {
  std::string name;
  std::string store;
  SourceSettings settings;

  bool operator==(const SourceAddress&) const = default;
  // Tells this dataset from every other.
  std::string identity() const { return store + '\n' + name; }
};

inline constexpr std::string_view kAnonymousAccess = "none, so requests are anonymous";

// Whether a version that was listed can still be read once it is overwritten or deleted. The values are
// stored.
enum class OldVersions { kKept, kUnknown, kLost };

// The objects of one dataset.
class Source : public ByteSource {
 public:
  // The dataset as people write it, such as s3://bucket/prefix.
  virtual const std::string& name() const = 0;
  // Names the space in which keys are unique, such as one bucket at one endpoint. Holds no secret.
  virtual const std::string& store() const = 0;
  const std::string& StoreOf(const ObjectRef&) const final { return store(); }
  virtual SourceSettings settings() const { return {}; }
  // Who the requests so far were sent as, for people. Empty if that does not apply.
  virtual std::string credentials() const { return ""; }
  SourceAddress address() const { return {name(), store(), settings()}; }
  // It may ask the store, once.
  virtual OldVersions FateOfOldVersions() { return OldVersions::kLost; }

  // Blocks until `sink` has every object, retrying transient failures. Returns the listing's root: an
  // object's key is the root followed by its path.
  virtual Result<std::string> List(ListSink& sink) = 0;
};

// As an endpoint: AWS itself, whatever the environment and the profile say.
inline constexpr std::string_view kAwsEndpoint = "aws";

std::shared_ptr<SourceContext> NewSourceContext();

struct SourceOptions {
  // These are remembered as settings.
  std::string endpoint_url;
  std::string region;
  std::string profile;
  std::string ca_bundle;
  bool no_sign_request = false;
  bool requester_pays = false;
  bool managed_identity = false;
  // The endpoint was not chosen by this user, but came with an imported view. It is sent no credentials.
  bool foreign_endpoint = false;

  // Reads will not be asked for, so the source needs no credentials.
  bool offline = false;
  Duration retry_for = 10min;
  // An earlier process of this mount had access, so credentials that are refused have expired.
  bool had_access = false;
  // As curl's -H and -x take them. They may be secrets.
  std::vector<std::string> headers;
  std::string proxy;
  // It is a side input, such as a table. The host of a dataset's source gets `headers` in preference to its.
  bool is_auxiliary = false;
  // Of a list of URLs that is not Unicode. Only such a source remembers it.
  std::string encoding;
  int host_connections = 8;
  std::shared_ptr<SourceContext> context = NewSourceContext();

  // The flags that were given.
  SourceSettings ToSettings() const;
  // With `settings` in place of its flags; or if `keep_flags`, only of those that were not given.
  SourceOptions With(const SourceSettings& settings, bool keep_flags) const;
  // For `uri`, one of `all`. Only one kind of store among them gets the endpoint, lest it be sent
  // another's token. A view counts as S3, which it may be.
  SourceOptions For(std::string_view uri, const std::vector<std::string>& all) const;
};

// Those of a list of URLs.
SourceSettings ListSettings(const SourceOptions& options);

bool IsUrl(std::string_view uri);
// Whether a SOURCE argument is a path rather than a URL or a list of URLs.
bool IsLocalPath(std::string_view uri);
// Whether `name`, a slash and `path` spell that folder of the source `name`.
bool CanNameFolder(const std::string& name, const std::string& path);

// Understands a SOURCE argument. Touches no network.
Result<std::unique_ptr<Source>> OpenSource(const std::string& uri, const SourceOptions& options);

}  // namespace feedfs
