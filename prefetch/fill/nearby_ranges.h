// Gathers ranges that are wanted together, such as members of an archive, so that those that lie close share
// a request.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "backends/source.h"

namespace feedfs {

// Not thread-safe.
class NearbyRanges {
 public:
  struct InObject {
    ObjectRef object;
    std::vector<ByteRange> ranges;
  };

  void Add(const ObjectRef& object, ByteRange range);
  // By object, in order and apart. A gap is bridged if it is a header's worth, or small beside its
  // neighbours. Leaves it empty.
  std::vector<InObject> Take();

 private:
  std::map<std::tuple<uint32_t, std::string, std::string>, InObject, std::less<>> objects_;
};

}  // namespace feedfs
