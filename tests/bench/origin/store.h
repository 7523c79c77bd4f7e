// What the origin answers: a folder's files as S3 and as GCS show them. It knows nothing of connections or
// delays.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

namespace origin {

struct Reply {
  std::string head;  // With the body, unless that is a part of `file`.
  int file = -1;
  off_t offset = 0, left = 0;
};

// The server adds to those of connections and bytes.
struct Counts {
  uint64_t gets = 0, repeats = 0, heads = 0, lists = 0, throttled = 0;
  uint64_t bytes = 0, connections = 0, resumed = 0;
};

class Store {
 public:
  // Each folder of `root` is a bucket. `gets_per_prefix` is a second's allowance; 0 is unlimited.
  Store(std::string root, double gets_per_prefix);

  // `request` is a request's line and headers.
  Reply Answer(std::string request);
  Counts& counts() { return counts_; }

 private:
  using Query = std::map<std::string, std::string>;
  struct Object {
    off_t size;
    std::string etag;
    bool served = false;
  };
  using Objects = std::map<std::string, Object>;  // By "bucket/key".
  struct Page {
    std::vector<Objects::const_iterator> objects;
    std::vector<std::string> folders;  // These, and the keys below, lack the bucket.
    std::string last, next;            // `next` is empty on the last page.
  };
  struct Allowance {
    double left = INFINITY;
    std::chrono::steady_clock::time_point counted_at;
  };

  Page List(const std::string& bucket, Query& query, const std::string& from, int most);
  std::string ListAsS3(const std::string& bucket, Query& query);
  std::string AnswerAsGcs(const std::string& path, Query& query);
  std::string Stats(bool reset);
  Reply Read(const std::string& path, const std::string& headers, bool is_get);
  bool IsThrottled(const std::string& path);

  std::string root_;
  double gets_per_prefix_;
  Objects objects_;
  std::unordered_map<std::string, Allowance> allowances_;  // By folder.
  Counts counts_;
};

}  // namespace origin
