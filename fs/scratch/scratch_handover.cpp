// Leaves the scratch files' ids, names and positions for a successor, and takes them up in one.
//
// A process may die between changing the disk and recording that. A name that it has made is found when the
// successor reads the folder again. A move is recorded beforehand, and the disk then shows whether it was
// made.
#include <fcntl.h>

#include "base/coding.h"
#include "fs/scratch/scratch.h"

namespace feedfs {
namespace {

constexpr std::string_view kItemKeys = "scratch/";
constexpr std::string_view kMoveKey = "move";

std::string KeyOfItem(Scratch::Id id) { return fmt::format("{}{}", kItemKeys, id); }

}  // namespace

void Scratch::Record(const Item& item) {
  Encoder record;
  record.Varint(item.type).Varint(item.lookups).Varint(item.parent != nullptr ? item.parent->id : 0);
  record.String(item.name).Varint(item.position);
  handover_.Put(KeyOfItem(item.id), record.bytes(), item.removed.get());
}

void Scratch::Settle(Item& item) {
  if (item.lookups > 0 || item.parent != nullptr || !item.by_name.empty()) return Record(item);
  handover_.Erase(KeyOfItem(item.id));
  items_.erase(Id{item.id});
}

void Scratch::RecordMove(const Move* under_way) {
  if (under_way == nullptr) return handover_.Erase(kMoveKey);
  Encoder record;
  record.Varint(under_way->from).String(under_way->name).Varint(under_way->removed).Varint(under_way->moved);
  record.Varint(under_way->to).String(under_way->new_name).Varint(under_way->position);
  handover_.Put(kMoveKey, record.bytes());
}

void Scratch::Inherit() {
  const Lock lock(mutex_);
  for (auto& [id, inherited] : handover_.TakeInherited(kItemKeys)) {
    Decoder record(inherited.bytes);
    Item& item = items_[id];
    item.id = id;
    item.type = record.Varint();
    item.lookups = record.Varint();
    item.removed = std::move(inherited.file);
    const Id parent = record.Varint();
    std::string name(record.String());
    if (parent != 0) Attach(item, items_[parent], std::move(name), record.Varint());
    latest_ = std::max({latest_, id, item.position});
  }
  const HandoverItem* const inherited = handover_.Inherited(kMoveKey);
  if (inherited == nullptr) return;
  Decoder record(inherited->bytes);
  const Move move{record.Varint(), std::string(record.String()), record.Varint(), record.Varint(),
                  record.Varint(), std::string(record.String()), record.Varint()};
  latest_ = std::max(latest_, move.position);
  Fd folder;
  if (struct stat info{}; Reach(items_.at(move.from), folder) == 0 &&
                          fstatat(folder.get(), move.name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0 &&
                          errno == ENOENT)
    Apply(move);
  RecordMove(nullptr);
}

}  // namespace feedfs
