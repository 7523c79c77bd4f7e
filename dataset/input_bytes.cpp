#include "dataset/input_bytes.h"

#include "dataset/bulk_reader.h"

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
      Mutex mutex;
      FEEDFS_TRY(reader_->ForEach(entries, most, "reading annotations", [&](size_t i, const Entry& file) {
        Result<std::string> bytes = reader_->Read(file, most);
        const Lock lock(mutex);
        return take(indexes[i], std::move(bytes));
      }));
    }
    return {};
  }

 private:
  Status Open(const Input& input) {
    if (reader_ && reader_->catalog() == input.catalog) return {};
    reader_.reset();
    FEEDFS_ASSIGN(reader_, BulkReader::Start({input.catalog, input.origins}, config_));
    return {};
  }

  const DatasetConfig config_;
  std::unique_ptr<BulkReader> reader_;
};

}  // namespace

std::unique_ptr<FileBytes> NewInputBytes(const DatasetConfig& config) {
  return std::make_unique<InputBytes>(config);
}

}  // namespace feedfs
