// Sources in, a readable dataset out: the tree at its root, the views beside it, and the way to their bytes.
#pragma once

#include "dataset/data_path.h"
#include "dataset/inputs.h"
#include "dataset/kept_trees.h"
#include "dataset/mounted_views.h"
#include "dataset/score_sink.h"

namespace feedfs {

// Load, Start and Stop are for the main thread, in that order. The rest is thread-safe.
class Dataset {
 public:
  // Makes the tree: a listing, a stored view, or an unnamed view of the recipe. It reads no file's bytes yet.
  // `previous` is as for GatherViewInputs.
  static Result<std::unique_ptr<Dataset>> Load(Recipe recipe, const DatasetConfig& config,
                                               const Catalog* previous = nullptr);
  // Or takes it from a predecessor, with no listing. Start then waits for the cache only so long.
  static Result<std::unique_ptr<Dataset>> Inherit(DatasetConfig config, Handover& handover,
                                                  Duration time_for_cache);
  // Opens the caches, and starts the threads. `handover` is given the trees, and must outlive it.
  Status Start(ClusterNode node = {}, Handover& handover = Handover::None());
  // Answers the reads that are still waiting.
  void Stop();
  ~Dataset() { Stop(); }

  const LoadedTree& loaded() const { return loaded_; }
  const Catalog& catalog() const { return *loaded_.catalog; }
  const Recipe& recipe() const { return kept_.recipe; }
  size_t root_slot() const { return kept_.slot; }
  // What a refresh has replaced, until NoteShown says that the kernel knows.
  bool has_new_root() const { return kept_.is_new; }
  const std::vector<std::string>& new_views() const { return kept_.new_views; }
  void NoteShown(Handover& handover);

  // These are there once it has started.
  const std::shared_ptr<Tree>& root() const { return root_; }
  MountedViews& views() const { return *views_; }
  const DataPath& data_path() const { return *data_path_; }
  ScoreSink& scores() { return scores_; }
  struct Place {
    std::shared_ptr<Tree> tree;
    Entry entry;
  };
  // `path` is as in a mount, so it may lead through .views.
  Result<Place> Resolve(std::string_view path) const;

 private:
  explicit Dataset(const DatasetConfig& config) : config_(config), scores_(config.data_dir) {}

  const DatasetConfig config_;
  ScoreSink scores_;
  SourceSet sources_;
  LoadedTree loaded_;
  KeptRoot kept_;
  std::map<size_t, KeptTree> inherited_;  // The other trees, until it starts.
  std::unique_ptr<DataPath> data_path_;
  std::shared_ptr<Tree> root_;
  std::unique_ptr<MountedViews> views_;
};

// What to say of a recipe that leaves no file.
Status NothingIsLeft();

}  // namespace feedfs
