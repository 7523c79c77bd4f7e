// The command line's grammar and help. Private to this folder, the only one that includes CLI11, which is
// slow to compile.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "cli/secret_words.h"
#include "cli/syntax/values.h"

namespace feedfs {

inline constexpr size_t kHelpColumn = 30;

// An option whose text `parse` turns into `target`.
template <typename Target, typename Parse>
CLI::Option* AddParsed(CLI::App& command, const std::string& name, Target& target, Parse parse,
                       const std::string& help) {
  const auto store = [&target, parse, name](const std::string& text) {
    const auto value = parse(text);
    if (!value.ok()) throw CLI::ValidationError(name, value.status().message());
    target = *value;
  };
  return command.add_option_function<std::string>(name, store, help);
}

// For a command whose last word is required, though CLI11 must not know it.
class AllRequiredFormatter : public CLI::Formatter {
  std::string make_option_usage(const CLI::Option* option) const override {
    return option->get_required() ? Formatter::make_option_usage(option) : option->get_name();
  }
};

class CommandLine {
 public:
  CommandLine(mode_t users_umask, std::vector<std::string> job);
  int Run(const SecretWords& typed);
  // Of the `words` of a mount or a run.
  Result<DaemonOptions> ParseMount(const std::vector<std::string>& words);

 private:
  CLI::App& AddCommand(CLI::App& parent, const std::string& name, const std::string& help,
                       std::function<Status()> run, const std::string& examples);

  // In shared_flags.cpp.
  // Every command takes both, so that one set of flags serves all. Those that it has no use for are hidden.
  void AddPlaces(CLI::App& command, std::vector<std::string>* cache_dirs, std::string* data_dir);
  // Accepts the flags of a source, which would make no difference.
  void IgnoreSourceFlags(CLI::App& command);
  static void AddRecipe(CLI::App& command, DatasetConfig& snapshot);
  void AddSourceFlags(CLI::App& command, DatasetConfig& snapshot);
  static CLI::Option& AddEncoding(CLI::App& command, std::string& encoding);
  static CLI::Option& AddUnevenClasses(CLI::App& command, Recipe& recipe);
  static void AddStoreFlags(CLI::App& command, SourceOptions& options);

  // In mounts.cpp.
  void AddMount();
  void AddRun();
  void AddMountFlags(CLI::App& command, DaemonOptions& mount, std::function<void()> check);
  void AddRefresh();
  void AddRestart();
  void AddUnmount();
  void AddStatus();
  void AddWarm();
  void AddCache();
  void AddDoctor();

  // In datasets.cpp.
  void AddList();
  void AddView();
  void AddCheck();
  void AddEmbed();
  void AddTrain();
  void AddScores();

  CLI::App app_{"Shows remote datasets as local directories, fast enough to train from.", "feedfs"};
  std::function<Status()> run_;
  DaemonOptions mount_;
  JobOptions job_;
  RefreshArguments refresh_;
  std::string restart_;
  UnmountArguments unmount_;
  StatusArguments status_;
  ListArguments list_;
  WarmArguments warm_;
  ViewArguments view_;
  CheckArguments check_;
  EmbedArguments embed_;
  TrainArguments train_;
  ScoresArguments scores_;
  CacheArguments cache_;
  DoctorArguments doctor_;
  DatasetConfig* snapshot_ = nullptr;  // That of the command that was given, if it has one.
  std::string unused_;
};

}  // namespace feedfs
