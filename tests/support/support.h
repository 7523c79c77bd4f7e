// Fakes and helpers that the unit tests share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "backends/source.h"
#include "base/thread_pool.h"
#include "cache/fetch/fetcher.h"
#include "catalog/catalog.h"

#define EXPECT_OK(expression) EXPECT_EQ(::feedfs::test::Explain(expression), "ok")
#define ASSERT_OK(expression) ASSERT_EQ(::feedfs::test::Explain(expression), "ok")

namespace feedfs::test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

inline std::string Explain(const Status& status) {
  return status.ok() ? "ok" : "failed: " + status.message();
}

// The value, or an exception that fails the test.
template <typename T>
T Must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().message());
  return *std::move(result);
}

// For property tests, which run once for each of a range of seeds.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}
  uint64_t Below(uint64_t bound) { return engine_() % bound; }
  bool OneIn(uint64_t n) { return Below(n) == 0; }
  template <typename T>
  const T& Pick(const std::vector<T>& choices) {
    return choices[Below(choices.size())];
  }
  template <typename T>
  void Shuffle(std::vector<T>& items) {
    std::shuffle(items.begin(), items.end(), engine_);
  }
  std::string Bytes(size_t size);
  ByteRange RangeIn(uint64_t size, uint64_t longest);

 private:
  std::mt19937_64 engine_;
};

class TempDir {
 public:
  TempDir();
  ~TempDir();
  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

void WriteFile(const std::string& path, std::string_view bytes);
void FlipByte(const std::string& path, uint64_t offset);
// The regular files below `directory` whose names end in `suffix`.
std::vector<std::string> FilesBelow(const std::string& directory, std::string_view suffix = "");
// Gives up only after long enough that nothing but a hang explains it.
bool Eventually(const std::function<bool()>& condition);

class CollectingSink : public ListSink {
 public:
  Status Add(std::span<const ListedObject> more) override;
  void Restart() override;
  std::vector<std::string> SortedPaths() const;

  std::vector<ListedObject> objects;
  int restarts = 0;
};

// A store in memory, which records its reads and can be made to fail or to hold them.
class MemorySource : public Source {
 public:
  struct Call {
    std::string key;
    ByteRange range;
  };
  struct Fault {
    Status status;
    uint64_t after_bytes = 0;
  };

  ObjectRef Put(const std::string& key, std::string bytes);
  // Asked about each read, one at a time.
  void SetFaults(std::function<std::optional<Fault>(const Call&)> faults);
  // While held, reads are recorded but not answered.
  void Hold(bool hold);
  std::vector<Call> calls() const;
  uint64_t bytes_sent() const { return bytes_sent_; }

  const std::string& name() const override { return name_; }
  const std::string& store() const override { return name_; }
  Result<std::string> List(ListSink& sink) override;
  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) override;
  void Stop() override;

  int listings = 0;
  Status list_failure;  // Comes after half of the objects.

 private:
  struct Object {
    std::shared_ptr<const std::string> bytes;
    std::string version;
  };

  const std::string name_ = "memory";
  mutable std::mutex mutex_;
  std::condition_variable released_;
  std::map<std::string, Object> objects_;
  std::function<std::optional<Fault>(const Call&)> faults_;
  std::vector<Call> calls_;
  bool held_ = false;
  int versions_ = 0;
  std::atomic<uint64_t> bytes_sent_ = 0;
  ThreadPool pool_{"memory-source", 4};
};

// Gathers the answer to one read.
class Answer {
 public:
  ReadCallback callback();
  Result<std::string> Wait();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

Result<std::string> ReadThrough(Fetcher& fetcher, const ObjectRef& object, ByteRange range);
std::unique_ptr<DiskCache> OpenCache(const std::string& directory, uint64_t limit, uint64_t dataset = 1);
std::unique_ptr<Catalog> CatalogOf(const std::vector<ListedObject>& objects, bool keep_junk = false);

}  // namespace feedfs::test
