// Many strings in two allocations.
#pragma once

#include <algorithm>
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
  size_t bytes() const { return bytes_.size(); }
  std::string_view operator[](size_t i) const {
    const uint64_t begin = i == 0 ? 0 : ends_[i - 1];
    return {bytes_.data() + begin, ends_[i] - begin};
  }

  // For a loop that visits the strings index(0) to index(count - 1) in no order, and is at index(i): starts
  // loading those that are next. Without it such a loop mostly waits for memory, the more the longer the
  // list.
  // Inlined by force, since GCC would find that the call has no effect and drop it.
  template <typename Index>
  [[gnu::always_inline]] void LookAhead(size_t i, size_t count, const Index& index) const {
    constexpr size_t kDistance = 12;
    if (i + 2 * kDistance >= count) return;
    __builtin_prefetch(&ends_[std::max<size_t>(index(i + 2 * kDistance), 1) - 1]);
    const std::string_view next = (*this)[index(i + kDistance)];
    __builtin_prefetch(next.data());
    __builtin_prefetch(next.data() + next.size());
  }
  StringList Gather(const std::vector<uint32_t>& indices) const {
    StringList gathered;
    gathered.Reserve(indices.size(), size() == 0 ? 0 : (bytes_.size() / size() + 1) * indices.size());
    for (size_t i = 0; i < indices.size(); ++i) {
      LookAhead(i, indices.size(), [&](size_t ahead) { return indices[ahead]; });
      gathered.Add((*this)[indices[i]]);
    }
    return gathered;
  }
  void Reserve(size_t count, size_t bytes) {
    ends_.reserve(count);
    bytes_.reserve(bytes);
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
