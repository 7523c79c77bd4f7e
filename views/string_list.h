// Many strings in two allocations.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/coding.h"

namespace feedfs {

class StringList {
 public:
  // `text` must not be a view of this list. Views of the list's strings end here.
  void Add(std::string_view text) {
    bytes_ += text;
    ends_.push_back(bytes_.size());
  }
  size_t size() const { return ends_.size(); }
  std::string_view operator[](size_t i) const {
    const uint64_t begin = i == 0 ? 0 : ends_[i - 1];
    return {bytes_.data() + begin, ends_[i] - begin};
  }

  void EncodeTo(Encoder& out) const {
    out.Varint(size());
    for (size_t i = 0; i < size(); ++i) out.String((*this)[i]);
  }
  static StringList DecodeFrom(Decoder& in) {
    StringList list;
    for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) list.Add(in.String());
    return list;
  }

 private:
  std::string bytes_;
  std::vector<uint64_t> ends_;
};

}  // namespace feedfs
