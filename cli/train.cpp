// feedfs train

#include <nlohmann/json.hpp>
#include <numeric>

#include "base/log.h"
#include "base/path.h"
#include "base/progress.h"
#include "cli/commands.h"

namespace feedfs {
namespace {

void PrintEpoch(uint32_t epoch, const EpochReport& report, bool json) {
  const double loss =
      std::reduce(report.losses.begin(), report.losses.end()) / static_cast<double>(report.losses.size());
  const double accuracy = static_cast<double>(report.correct) / static_cast<double>(report.samples);
  const double rate = static_cast<double>(report.samples) / report.seconds;
  if (json) {
    const nlohmann::ordered_json line = {{"epoch", epoch},
                                         {"samples", report.samples},
                                         {"seconds", report.seconds},
                                         {"samples_per_second", rate},
                                         {"stalled_seconds", report.stalled_seconds},
                                         {"loss", loss},
                                         {"accuracy", accuracy},
                                         {"losses", report.losses}};
    fmt::print("{}\n", line.dump());
  } else {
    fmt::print(
        "epoch {}: loss {:.6f}, {:.1f}% right; {:.0f} samples/s; stalled on data for {:.1f} s of {:.1f} s\n",
        epoch, loss, 100 * accuracy, rate, report.stalled_seconds, report.seconds);
  }
  (void)std::fflush(stdout);
}

}  // namespace

Status RunTrain(const TrainArguments& arguments) {
  FEEDFS_ASSIGN(const ImageFolder dataset, ImageFolder::Scan(ExpandTilde(arguments.folder)));
  FEEDFS_ASSIGN(const std::unique_ptr<Trainer> trainer, Trainer::Start(dataset, arguments.options));
  LogInfo("training {}, of {}, on {}: {} in {} classes", arguments.options.model,
          FormatCount(trainer->parameters(), "parameter"), trainer->device(),
          FormatCount(dataset.samples.size(), "image"), FormatCount(dataset.classes));
  const size_t images = dataset.samples.size();
  const size_t total =
      std::min(images, std::min(images, arguments.options.most_steps) * arguments.options.batch_size);
  for (uint32_t epoch = 0; epoch < arguments.epochs; ++epoch) {
    std::optional<Progress> progress("training");
    FEEDFS_ASSIGN(const EpochReport report,
                  trainer->RunEpoch(epoch, [&](uint64_t samples) { progress->Files(samples, total); }));
    progress.reset();
    PrintEpoch(epoch + 1, report, arguments.json);
  }
  return {};
}

}  // namespace feedfs
