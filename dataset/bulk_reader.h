// Reads a list of a tree's files for a command's own purposes. It knows what comes next, and so fetches that
// as fast as the store gives it and the command takes it.
#pragma once

#include <span>

#include "dataset/data_path.h"
#include "dataset/tree.h"

namespace feedfs {

// It has the cache until it ends, so meanwhile the process can start no other, and no Dataset.
class BulkReader {
 public:
  static Result<std::unique_ptr<BulkReader>> Start(LoadedTree tree, const DatasetConfig& config);
  ~BulkReader();

  const std::shared_ptr<Catalog>& catalog() const { return tree_.catalog; }

  // Calls `work` with each file and its place in the list, on several threads, until that fails. It is going
  // to read the first `most` bytes. `label` is for the progress.
  using Work = std::function<Status(size_t index, const Entry& file)>;
  Status ForEach(std::span<const EntryId> files, uint64_t most, const char* label, const Work& work);

  // These two are for `work`, and block. A failure has its remedy.
  Result<std::string> Read(const Entry& file, uint64_t most);
  // `bytes`, if it is not null, gets them all.
  Result<Hash128> Hash(const Entry& file, std::string* bytes = nullptr);

 private:
  explicit BulkReader(LoadedTree tree) : tree_(std::move(tree)) {}
  Status ForEachPiece(const Entry& file, uint64_t size, const std::function<void(std::string piece)>& visit);

  const LoadedTree tree_;
  SourceSet sources_;
  std::unique_ptr<DataPath> data_path_;
  std::optional<MemberReader> members_;
  std::atomic<uint64_t> bytes_read_ = 0;
};

}  // namespace feedfs
