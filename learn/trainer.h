// Trains a classifier, to show what a disk or a mount is worth to a real trainer.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/clock.h"
#include "base/thread_pool.h"
#include "learn/image_folder.h"
#include "learn/torch_process.h"

namespace feedfs {

struct TrainingOptions {
  std::string model = "resnet18";
  std::string device = "auto";
  int image_size = 224;
  size_t batch_size = 64;
  size_t workers = 4;
  size_t most_steps = SIZE_MAX;  // Of an epoch.
  uint32_t seed = 0;
  double learning_rate = 0.02;
};

struct EpochReport {
  uint64_t samples = 0;
  uint64_t correct = 0;
  double seconds = 0;
  double stalled_seconds = 0;
  std::vector<double> losses;  // By step.
};

// For one thread.
class Trainer {
 public:
  // `dataset` must outlive it.
  static Result<std::unique_ptr<Trainer>> Start(const ImageFolder& dataset, const TrainingOptions& options);
  ~Trainer() { ending_ = true; }

  const std::string& device() const { return device_; }
  uint64_t parameters() const { return parameters_; }
  // The order is DistributedSampler's, and the workers take batches in turn, as a DataLoader's do. A file
  // that cannot be read or decoded ends it.
  Result<EpochReport> RunEpoch(uint32_t epoch, const std::function<void(uint64_t samples)>& progress);

 private:
  struct Batch {
    std::string images;
    std::string labels;
  };
  Trainer(const ImageFolder& dataset, TrainingOptions options)
      : dataset_(dataset), options_(std::move(options)) {}
  Result<Batch> Load(const std::vector<uint32_t>& samples) const;
  Status CountStep(EpochReport& report);

  const ImageFolder& dataset_;
  const TrainingOptions options_;
  const Preprocessing preprocessing_{.side = options_.image_size, .crop = 1};
  TorchProcess process_;
  std::string device_;
  uint64_t parameters_ = 0;
  std::atomic<bool> ending_ = false;
  std::vector<std::unique_ptr<ThreadPool>> workers_;  // Last, since they wait for their tasks.
};

}  // namespace feedfs
