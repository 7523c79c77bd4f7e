#include "dataset/input_bytes.h"

#include "dataset/dataset.h"
#include "dataset/read_files.h"

namespace feedfs {
namespace {

class InputBytes : public FileBytes {
 public:
  explicit InputBytes(DatasetConfig config) : config_(std::move(config)) {}

  Status Read(const FileSet& files, std::span<const FileId> wanted, uint64_t most,
              const Take& take) override {
    for (uint32_t input = 0; input < files.inputs.size(); ++input) {
      std::vector<size_t> indexes;
      std::vector<EntryId> entries;
      for (size_t i = 0; i < wanted.size(); ++i) {
        if (files.files[wanted[i]].input != input) continue;
        indexes.push_back(i);
        entries.push_back(files.files[wanted[i]].entry);
      }
      if (entries.empty()) continue;
      FEEDFS_TRY(Open(files.inputs[input]));
      Tree& tree = *dataset_->root();
      Mutex mutex;
      FEEDFS_TRY(
          ForEachAnnounced(tree, entries, most, "reading annotations", [&](size_t i, const Entry& file) {
            std::string bytes;
            const Status read = AppendRange(tree, file, {0, std::min(most, file.size)}, bytes);
            const Lock lock(mutex);
            return take(indexes[i], read.ok() ? Result<std::string>(std::move(bytes)) : read);
          }));
    }
    return {};
  }

 private:
  Status Open(const Input& input) {
    if (dataset_ && dataset_->loaded().catalog == input.catalog) return {};
    dataset_.reset();
    FEEDFS_ASSIGN(dataset_, Dataset::StartReading({input.catalog, input.origins}, config_));
    return {};
  }

  const DatasetConfig config_;
  std::unique_ptr<Dataset> dataset_;
};

}  // namespace

std::unique_ptr<FileBytes> NewInputBytes(const DatasetConfig& config) {
  return std::make_unique<InputBytes>(config);
}

}  // namespace feedfs
