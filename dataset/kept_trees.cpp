#include "dataset/kept_trees.h"

#include "views/view.h"

namespace feedfs {
namespace {

constexpr std::string_view kTreeKeys = "tree/";
constexpr std::string_view kRootKey = "root";

std::string KeyOfTree(size_t slot) { return fmt::format("{}{}", kTreeKeys, slot); }

}  // namespace

void KeepTree(Handover& handover, size_t slot, const KeptTree& tree, int file) {
  handover.Put(KeyOfTree(slot),
               Encoder().String(tree.view_name).Fixed64(tree.view_id).Varint(tree.has_name ? 1 : 0).bytes(),
               file);
}

void DropTree(Handover& handover, size_t slot) { handover.Erase(KeyOfTree(slot)); }

std::map<size_t, KeptTree> InheritTrees(Handover& handover) {
  std::map<size_t, KeptTree> trees;
  for (auto& [slot, item] : handover.TakeInherited(kTreeKeys)) {
    Decoder record(item.bytes);
    trees[slot] = {std::string(record.String()), record.Fixed64(), record.Varint() != 0,
                   std::move(item.file)};
  }
  return trees;
}

void KeptRoot::Keep(Handover& handover) const {
  Encoder record;
  record.Varint(slot).String(uri);
  record.String(ViewDescription{recipe}.Encode());
  record.String(catalog_format::EncodeInfo({.origins = origins})).Varint(earlier_origins.size());
  for (const auto& [reached, stored] : earlier_origins)
    record.String(catalog_format::EncodeInfo({.origins = {reached, stored}}));
  record.Varint(is_new ? 1 : 0);
  for (const std::string& name : new_views) record.String(name);
  handover.Put(kRootKey, record.bytes());
}

std::optional<KeptRoot> KeptRoot::Inherit(Handover& handover) {
  const HandoverItem* const item = handover.Inherited(kRootKey);
  if (item == nullptr) return std::nullopt;
  Decoder record(item->bytes);
  KeptRoot root{.slot = record.Varint(), .uri = std::string(record.String())};
  root.recipe = ViewDescription::Decode(record.String()).value().recipe;
  root.origins = catalog_format::DecodeInfo(record.String()).value().origins;
  for (uint64_t left = record.Varint(); left > 0; --left) {
    const std::vector<Origin> both = catalog_format::DecodeInfo(record.String()).value().origins;
    root.earlier_origins.emplace_back(both.at(0), both.at(1));
  }
  root.is_new = record.Varint() != 0;
  while (!record.rest().empty()) root.new_views.emplace_back(record.String());
  return root;
}

}  // namespace feedfs
