#include "tables/shard.h"

namespace feedfs {
namespace {

// A count, and then each.
template <typename T>
void EncodeAll(Encoder& out, const std::vector<T>& items, const auto& encode) {
  out.Varint(items.size());
  for (const T& item : items) encode(item);
}

auto DecodeAll(Decoder& in, const auto& decode) {
  std::vector<decltype(decode())> items;
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) items.push_back(decode());
  return items;
}

bool AddsUp(const Shard& shard) {
  bool sound = std::ranges::all_of(
      shard.columns, [&](const Shard::Column& column) { return column.values.size() == shard.rows; });
  for (size_t i = 0; i < shard.media.size(); ++i) {
    const Shard::Medium& medium = shard.media[i];
    uint64_t slots = medium.slots.size();
    uint64_t rows = std::ranges::count(medium.slots, true, &Shard::Slot::begins_row);
    for (const Shard::Group& group : shard.groups) {
      if (group.chunks.size() != shard.media.size()) return false;
      slots += group.chunks[i].slots;
      rows += group.rows;
    }
    sound &= rows == shard.rows && (medium.stored_paths.size() == 0 || medium.stored_paths.size() == slots);
  }
  return sound;
}

}  // namespace

std::string Shard::Encode() const {
  Encoder out;
  out.Varint(rows);
  EncodeAll(out, columns, [&](const Column& column) {
    column.values.EncodeTo(out.String(column.name).Varint(static_cast<uint64_t>(column.kind)));
  });
  EncodeAll(out, bulky, [&](const std::string& name) { out.String(name); });
  EncodeAll(out, media, [&](const Medium& medium) {
    medium.stored_paths.EncodeTo(out.String(medium.name).Varint(medium.definition).Varint(medium.repetition));
    EncodeAll(out, medium.slots, [&](const Slot& slot) {
      out.Varint(slot.begins_row ? 1 : 0).Varint(slot.has_bytes ? 1 : 0);
      out.Varint(slot.range.begin).Varint(slot.range.end).String(slot.head);
    });
  });
  EncodeAll(out, groups, [&](const Group& group) {
    EncodeAll(out.Varint(group.rows), group.chunks, [&](const Chunk& chunk) {
      out.Varint(chunk.range.begin).Varint(chunk.range.end);
      out.Varint(chunk.unpacked).Varint(chunk.slots).String(chunk.codec);
    });
  });
  return out.Take();
}

std::optional<Shard> Shard::Decode(std::string_view bytes) {
  Decoder in(bytes);
  const auto text = [&] { return std::string(in.String()); };
  const auto column = [&] {
    return Column{text(), static_cast<Column::Kind>(in.Varint()), StringList::DecodeFrom(in)};
  };
  const auto slot = [&] {
    return Slot{in.Varint() != 0, in.Varint() != 0, {in.Varint(), in.Varint()}, text()};
  };
  const auto medium = [&] {
    return Medium{text(), in.Varint(), in.Varint(), StringList::DecodeFrom(in), DecodeAll(in, slot)};
  };
  const auto chunk = [&] { return Chunk{{in.Varint(), in.Varint()}, in.Varint(), in.Varint(), text()}; };
  const auto group = [&] { return Group{in.Varint(), DecodeAll(in, chunk)}; };
  Shard shard{in.Varint(), DecodeAll(in, column), DecodeAll(in, text), DecodeAll(in, medium),
              DecodeAll(in, group)};
  return in.ok() && AddsUp(shard) ? std::optional(std::move(shard)) : std::nullopt;
}

}  // namespace feedfs
