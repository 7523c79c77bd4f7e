#include "prefetch/order/order.h"

#include "base/units.h"
#include "prefetch/seed/likely_seeds.h"
#include "prefetch/seed/seed_search.h"

namespace feedfs {

using NextEpochKind = Order::NextEpochRule::Kind;

Order::Ptr Order::Index(std::string name, const Entry& scope, std::vector<FileNumber> files) {
  auto order = std::make_shared<Order>();
  order->name_ = std::move(name);
  order->scope_ = scope;
  order->files_ = std::move(files);
  order->FindPlaces();
  return order;
}

std::shared_ptr<Order> Order::Permuted(const Ptr& index, const Order& from, const Shuffle& shuffle) {
  auto order = std::make_shared<Order>();
  order->name_ = index->name_;
  order->scope_ = index->scope_;
  order->files_ = from.files_;
  order->index_ = index;
  order->shuffle_ = shuffle;
  order->draws_ = Permute(shuffle, order->files_);
  order->FindPlaces();
  return order;
}

Order::Ptr Order::Shuffled(const Ptr& index, const Shuffle& shuffle) {
  return Permuted(index, *index, shuffle);
}

Order::Ptr Order::After(const Ptr& order, NextEpochRule next_epoch) {
  if (!order->shuffle_ || next_epoch.kind == NextEpochKind::kSame) return order;
  Shuffle next = *order->shuffle_;
  if (next_epoch.kind == NextEpochKind::kNextSeed) {
    ++next.seed;
  } else {
    next.skip += order->draws_ * (next_epoch.kind == NextEpochKind::kAfterDiscard ? 2 : 1) + next_epoch.skip;
  }
  const auto after = Permuted(
      order->index_, next_epoch.kind == NextEpochKind::kRunsOnInPlace ? *order : *order->index_, next);
  after->came_as_ = next_epoch;
  return after;
}

void Order::FindPlaces() {
  places_.assign(scope_.end - scope_.id, kNowhere);
  for (uint32_t place = 0; place < size(); ++place) places_[files_[place] - scope_.id] = place;
}

std::string Order::Describe() const {
  return FormatCount(size(), "file") + " " + name_ + (shuffle_ ? ", " + shuffle_->Describe() : "");
}

std::vector<Order::NextEpochRule> Order::NextEpochRules() const {
  if (!shuffle_) return {};
  if (shuffle_->kind != Shuffle::Kind::kTorch)
    return {{NextEpochKind::kNextSeed}, {NextEpochKind::kRunsOn}, {NextEpochKind::kRunsOnInPlace}};
  return {{NextEpochKind::kNextSeed},
          {NextEpochKind::kAfterDiscard, kLoaderDraws},
          {NextEpochKind::kAfterDiscard},
          {NextEpochKind::kRunsOn, kLoaderDraws},
          {NextEpochKind::kRunsOn}};
}

std::optional<Order::NextEpochRule> Order::LikelyNextEpoch() const {
  if (!shuffle_) return NextEpochRule{NextEpochKind::kSame};
  if (came_as_) return came_as_;
  if (shuffle_->kind != Shuffle::Kind::kTorch) return NextEpochRule{NextEpochKind::kNextSeed};
  // Workers that persist take no further draws.
  if (shuffle_->skip > 0)
    return NextEpochRule{NextEpochKind::kAfterDiscard, IsUltralyticsSeed(shuffle_->seed) ? 0 : kLoaderDraws};
  if (shuffle_->seed < kChosenByHandBelow) return NextEpochRule{NextEpochKind::kNextSeed};
  return std::nullopt;
}

}  // namespace feedfs
