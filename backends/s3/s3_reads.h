// Reads one version of an object from S3, also where the store does not simply send it: if it has been
// overwritten, if the store unpacks it on the way, or if it redirects to a CDN.
#pragma once

#include <set>

#include "backends/s3/s3_bucket.h"
#include "backends/s3/s3_xml.h"

namespace feedfs {

// Thread-safe.
class S3Reads {
 public:
  // It outlives `bucket`'s requests.
  explicit S3Reads(S3Bucket& bucket) : bucket_(bucket) {}

  // As ByteSource's.
  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink);

 private:
  class Attempt;

  S3Bucket& bucket_;
  Mutex mutex_;
  // Of versions that are not the latest, by key and ETag.
  std::map<std::pair<std::string, std::string>, std::string> version_ids_ GUARDED_BY(mutex_);
  std::set<std::string> gzipped_ GUARDED_BY(mutex_);  // Keys.
};

}  // namespace feedfs
