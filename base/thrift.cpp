#include "base/thrift.h"

namespace feedfs {

void Thrift::Struct(const FieldVisitor& visit) {
  uint64_t id = 0;
  while (const uint8_t head = Byte()) {
    id = (head >> 4) != 0 ? id + (head >> 4) : Integer();
    const int type = head & 15;
    if (!visit(static_cast<int64_t>(id), type) && type > kFalse) Skip(type);
  }
}

void Thrift::EachInField(int64_t wanted, const std::function<void(uint32_t number)>& visit) {
  Struct([&](int64_t id, int type) {
    if (id != wanted || type != kList) return false;
    const auto [count, element] = ListHead();
    ok_ = ok_ && (element == kStruct || count == 0);
    for (uint64_t number = 0; number < count && ok(); ++number) visit(number);
    return true;
  });
}

uint8_t Thrift::Byte() {
  const std::string_view byte = ok() ? in_.Raw(1) : "";
  return byte.empty() ? 0 : byte.front();
}

std::pair<uint64_t, int> Thrift::ListHead() {
  const uint8_t head = Byte();
  return {(head >> 4) == 15 ? in_.Varint() : head >> 4, head & 15};
}

void Thrift::Skip(int type) {
  constexpr int kDeepest = 32;
  ok_ = ok_ && ++depth_ < kDeepest && type >= kTrue && type <= kUuid;
  if (!ok()) return;
  if (type <= kByte || type == kDouble || type == kUuid) {
    in_.Raw(type <= kByte ? 1 : type == kDouble ? 8 : 16);
  } else if (type <= kI64) {
    in_.Varint();
  } else if (type == kBinary) {
    in_.Raw(in_.Varint());
  } else if (type == kStruct) {
    Struct([](int64_t, int) { return false; });
  } else if (type == kMap) {
    const uint64_t count = in_.Varint();
    const uint8_t types = count > 0 ? Byte() : 0;
    for (uint64_t i = 0; i < count && ok(); ++i) Skip(types >> 4), Skip(types & 15);
  } else {
    const auto [count, element] = ListHead();
    for (uint64_t i = 0; i < count && ok(); ++i) Skip(element);
  }
  --depth_;
}

}  // namespace feedfs
