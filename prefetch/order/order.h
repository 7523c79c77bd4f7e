// A sequence of files that a loader may go through: a dataset's index, or a shuffle of one. Immutable.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "catalog/entry.h"
#include "prefetch/seed/shuffle.h"

namespace feedfs {

// An EntryId. Nothing is predicted in a catalog whose entries need more bits.
using FileNumber = uint32_t;

class Order {
 public:
  // How the order of one epoch leads to that of the next.
  struct NextEpochRule {
    enum class Kind {
      kSame,
      kNextSeed,
      kRunsOn,         // The generator goes on where it stopped.
      kRunsOnInPlace,  // And shuffles the last epoch's list.
      kAfterDiscard,   // RandomSampler draws a second shuffle, which it does not use.
    };
    Kind kind = Kind::kSame;
    uint32_t skip = 0;  // Draws in between.
  };
  using Ptr = std::shared_ptr<const Order>;

  // `files` lie within `scope`, each once.
  static Ptr Index(std::string name, const Entry& scope, std::vector<FileNumber> files);
  static Ptr Shuffled(const Ptr& index, const Shuffle& shuffle);
  static Ptr After(const Ptr& order, NextEpochRule next_epoch);

  uint32_t size() const { return files_.size(); }
  FileNumber operator[](uint32_t place) const { return files_[place]; }
  const std::vector<FileNumber>& files() const { return files_; }
  std::optional<uint32_t> PlaceOf(FileNumber file) const {
    if (!scope_.Contains(file) || places_[file - scope_.id] == kNowhere) return std::nullopt;
    return places_[file - scope_.id];
  }

  const Entry& scope() const { return scope_; }
  const std::optional<Shuffle>& shuffle() const { return shuffle_; }
  std::string Describe() const;
  // Every way that the next epoch might follow.
  std::vector<NextEpochRule> NextEpochRules() const;
  // None if the next epoch probably draws a fresh seed.
  std::optional<NextEpochRule> LikelyNextEpoch() const;

 private:
  static constexpr uint32_t kNowhere = UINT32_MAX;

  static std::shared_ptr<Order> Permuted(const Ptr& index, const Order& from, const Shuffle& shuffle);
  void FindPlaces();

  std::string name_;
  Entry scope_;
  std::vector<FileNumber> files_;
  std::vector<uint32_t> places_;  // By entry, from the scope's on.
  Ptr index_;                     // Null if it is one.
  std::optional<Shuffle> shuffle_;
  uint64_t draws_ = 0;
  std::optional<NextEpochRule> came_as_;
};

}  // namespace feedfs
