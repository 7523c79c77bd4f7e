#include "prefetch/order/order.h"

#include "base/units.h"
#include "prefetch/seed/likely_seeds.h"
#include "prefetch/seed/seed_search.h"

namespace feedfs {

using SequelKind = Order::Sequel::Kind;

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

Order::Ptr Order::After(const Ptr& order, Sequel sequel) {
  if (!order->shuffle_ || sequel.kind == SequelKind::kSame) return order;
  Shuffle next = *order->shuffle_;
  if (sequel.kind == SequelKind::kNextSeed) {
    ++next.seed;
  } else {
    next.skip += order->draws_ * (sequel.kind == SequelKind::kAfterDiscard ? 2 : 1) + sequel.skip;
  }
  const auto after =
      Permuted(order->index_, sequel.kind == SequelKind::kRunsOnInPlace ? *order : *order->index_, next);
  after->came_as_ = sequel;
  return after;
}

void Order::FindPlaces() {
  places_.assign(scope_.end - scope_.id, kNowhere);
  for (uint32_t place = 0; place < size(); ++place) places_[files_[place] - scope_.id] = place;
}

std::string Order::Describe() const {
  return FormatCount(size(), "file") + " " + name_ + (shuffle_ ? ", " + shuffle_->Describe() : "");
}

std::vector<Order::Sequel> Order::Sequels() const {
  if (!shuffle_) return {};
  if (shuffle_->kind != Shuffle::Kind::kTorch)
    return {{SequelKind::kNextSeed}, {SequelKind::kRunsOn}, {SequelKind::kRunsOnInPlace}};
  return {{SequelKind::kNextSeed},
          {SequelKind::kAfterDiscard, kLoaderDraws},
          {SequelKind::kAfterDiscard},
          {SequelKind::kRunsOn, kLoaderDraws},
          {SequelKind::kRunsOn}};
}

std::optional<Order::Sequel> Order::LikelySequel() const {
  if (!shuffle_) return Sequel{SequelKind::kSame};
  if (came_as_) return came_as_;
  if (shuffle_->kind != Shuffle::Kind::kTorch) return Sequel{SequelKind::kNextSeed};
  // Workers that persist take no further draws.
  if (shuffle_->skip > 0)
    return Sequel{SequelKind::kAfterDiscard, IsUltralyticsSeed(shuffle_->seed) ? 0 : kLoaderDraws};
  if (shuffle_->seed < kChosenByHandBelow) return Sequel{SequelKind::kNextSeed};
  return std::nullopt;
}

}  // namespace feedfs
