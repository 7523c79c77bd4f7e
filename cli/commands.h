// The commands, and their arguments once parsed. Results go to stdout; progress and notices to stderr.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "daemon/job.h"
#include "learn/trainer.h"

namespace feedfs {

struct UnmountArguments {
  std::string point;
  bool lazy = false;
};

struct RefreshArguments {
  std::string point;
  bool json = false;
};

struct StatusArguments {
  std::optional<std::string> point;
  bool json = false;
  bool watch = false;
  Duration interval = 1s;
};

struct ListArguments {
  DatasetConfig dataset;
  bool json = false;
  bool null = false;
  bool left_out = false;
};

struct ViewArguments {
  DatasetConfig dataset;
  std::string name;
  std::string file;
  std::string other;  // The second SOURCE of diff.
  std::string html;
  uint64_t last = 1;
  bool force = false;
  bool json = false;
  mode_t umask = 0;  // The user's, which this process has replaced.
};

struct CheckArguments {
  DatasetConfig dataset;
  std::string output;
  bool force = false;
  bool json = false;
  bool quick = false;
  mode_t umask = 0;  // The user's, which this process has replaced.
};

struct EmbedArguments {
  DatasetConfig dataset;
  std::string model;
  std::string output;
  std::string device = "auto";
  size_t batch_size = 64;
  Preprocessing::Flags preprocessing;
  mode_t umask = 0;  // The user's, which this process has replaced.
};

struct TrainArguments {
  std::string folder;
  TrainingOptions options;
  uint32_t epochs = 1;
  bool json = false;
};

struct ScoresArguments {
  DatasetConfig dataset;
  std::string name;
  bool json = false;
};

struct WarmArguments {
  std::vector<std::string> paths;
  std::string order;
  std::string encoding;
};

struct CacheArguments {
  std::vector<std::string> cache_dirs;
  bool json = false;
  std::optional<std::string> source;
};

struct DoctorArguments {
  DatasetConfig dataset;
  bool json = false;
};

Status RunMount(const DaemonOptions& options);
Status RunJob(const JobOptions& options);
Status RunRefresh(const RefreshArguments& arguments);
Status RunRestart(const std::string& point);
Status RunUnmount(const UnmountArguments& arguments);
Status RunStatus(const StatusArguments& arguments);
Status RunList(const ListArguments& arguments);
Status RunWarm(const WarmArguments& arguments);
Status RunWarmOrder(const WarmArguments& arguments);
Status RunViewCreate(const ViewArguments& arguments);
Status RunViewList(const ViewArguments& arguments);
Status RunViewShow(const ViewArguments& arguments);
Status RunViewHtml(const ViewArguments& arguments);
Status RunViewRefresh(const ViewArguments& arguments);
Status RunViewLog(const ViewArguments& arguments);
Status RunViewPrune(const ViewArguments& arguments);
Status RunViewDiff(const ViewArguments& arguments);
Status RunViewRemove(const ViewArguments& arguments);
Status RunViewExport(const ViewArguments& arguments);
Status RunViewImport(const ViewArguments& arguments);
Status RunCheck(const CheckArguments& arguments);
Status RunTrain(const TrainArguments& arguments);
Status RunEmbed(const EmbedArguments& arguments);
Status RunScoresList(const ScoresArguments& arguments);
Status RunScoresShow(const ScoresArguments& arguments);
Status RunScoresRemove(const ScoresArguments& arguments);
Status RunCacheList(const CacheArguments& arguments);
Status RunCacheVerify(const CacheArguments& arguments);
Status RunCacheClear(const CacheArguments& arguments);
Status RunDoctor(const DoctorArguments& arguments);

}  // namespace feedfs
