#include "learn/trainer.h"

#include <fmt/format.h>

#include <cstring>
#include <deque>
#include <future>
#include <numeric>

#include "base/text.h"
#include "learn/wire.h"
#include "prefetch/seed/shuffle.h"

namespace feedfs {
namespace {

constexpr size_t kBatchesAheadAWorker = 2;

}  // namespace

Result<std::unique_ptr<Trainer>> Trainer::Start(const ImageFolder& dataset, const TrainingOptions& options) {
  std::unique_ptr<Trainer> trainer(new Trainer(dataset, options));
  FEEDFS_TRY(
      trainer->process_.Spawn({wire::kTrain, options.model, options.device, fmt::to_string(dataset.classes),
                               fmt::to_string(options.seed), fmt::to_string(options.learning_rate)}));
  FEEDFS_ASSIGN(const std::string greeting, trainer->process_.Receive());
  const auto [device, parameters] = SplitAt(greeting, '\n');
  trainer->device_ = device;
  trainer->parameters_ = ParseUnsigned(parameters).value_or(0);
  while (trainer->workers_.size() < options.workers)
    trainer->workers_.push_back(std::make_unique<ThreadPool>("feedfs-load", 1));
  return trainer;
}

Result<Trainer::Batch> Trainer::Load(const std::vector<uint32_t>& samples) const {
  Batch batch;
  batch.images.reserve(samples.size() * preprocessing_.bytes());
  for (const uint32_t index : samples) {
    if (ending_) return Stopping();
    const ImageFolder::Sample& sample = dataset_.samples[index];
    FEEDFS_ASSIGN(const std::string bytes, ReadFile(sample.path, kLargestImageFile));
    const Result<Image> image = DecodeImage(bytes);
    if (!image.ok())
      return InvalidError("cannot decode {}: {}; mend it, or leave it out with a view", sample.path,
                          image.status().message());
    batch.images += preprocessing_.Apply(*image);
    batch.labels.append(reinterpret_cast<const char*>(&sample.label), sizeof sample.label);
  }
  return batch;
}

Status Trainer::CountStep(EpochReport& report) {
  FEEDFS_ASSIGN(const std::string answer, process_.Receive());
  wire::Step step;
  std::memcpy(&step, answer.data(), std::min(sizeof step, answer.size()));
  report.correct += step.correct;
  report.stalled_seconds += step.stalled_seconds;
  report.losses.push_back(step.loss);
  return {};
}

Result<EpochReport> Trainer::RunEpoch(uint32_t epoch, const std::function<void(uint64_t samples)>& progress) {
  const TimePoint start = Clock::now();
  std::vector<uint32_t> order(dataset_.samples.size());
  std::iota(order.begin(), order.end(), 0);
  Permute({.seed = options_.seed + epoch}, order);
  const size_t size = options_.batch_size;
  const size_t steps = std::min(options_.most_steps, (order.size() + size - 1) / size);
  std::deque<std::future<Result<Batch>>> coming;
  EpochReport report;
  for (size_t step = 0, begun = 0; step < steps; ++step) {
    for (; begun < steps && coming.size() < kBatchesAheadAWorker * workers_.size(); ++begun) {
      const auto part = std::span(order).subspan(begun * size, std::min(size, order.size() - begun * size));
      const auto task = std::make_shared<std::packaged_task<Result<Batch>()>>(
          [this, samples = std::vector(part.begin(), part.end())] { return Load(samples); });
      coming.push_back(task->get_future());
      workers_[begun % workers_.size()]->Submit([task] { (*task)(); });
    }
    FEEDFS_ASSIGN(const Batch batch, coming.front().get());
    coming.pop_front();
    process_.Send(preprocessing_, batch.images, batch.labels);
    report.samples += batch.images.size() / preprocessing_.bytes();
    if (step > 0) FEEDFS_TRY(CountStep(report));
    progress(report.samples);
  }
  FEEDFS_TRY(CountStep(report));
  report.seconds = Seconds(Clock::now() - start);
  return report;
}

}  // namespace feedfs
