// Reads Thrift's compact protocol, in which Parquet's footer and page headers are. A few numbers are needed
// of those, which does not justify depending on Thrift and Boost.
#pragma once

#include <functional>

#include "base/coding.h"

namespace feedfs {

inline int64_t Unzigzag(uint64_t zigzag) { return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1)); }

// After a failure, everything reads as empty.
class Thrift {
 public:
  enum Type : uint8_t {
    kTrue = 1,
    kFalse,
    kByte,
    kI16,
    kI32,
    kI64,
    kDouble,
    kBinary,
    kList,
    kSet,
    kMap,
    kStruct,
    kUuid
  };
  // Returns whether it has read the field's value. A boolean's is its type.
  using FieldVisitor = std::function<bool(int64_t id, int type)>;

  explicit Thrift(std::string_view bytes) : in_(bytes) {}
  bool ok() const { return ok_ && in_.ok(); }
  std::string_view rest() const { return in_.rest(); }

  int64_t Integer() { return Unzigzag(in_.Varint()); }
  void Struct(const FieldVisitor& visit);
  // Of the list that is the field `wanted`, each struct.
  void EachInField(int64_t wanted, const std::function<void(uint32_t number)>& visit);

 private:
  uint8_t Byte();
  std::pair<uint64_t, int> ListHead();
  void Skip(int type);

  Decoder in_;
  bool ok_ = true;
  int depth_ = 0;
};

}  // namespace feedfs
