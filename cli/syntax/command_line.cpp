#include "cli/syntax/command_line.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/grammar.h"
#include "cli/syntax/run_command_line.h"
#include "daemon/successor.h"
#include "daemon/supervisor.h"

namespace feedfs {
namespace {

constexpr int kUsageError = 2;

// Without what --help hides.
Grammar GrammarOf(const CLI::App& app) {
  Grammar grammar{app.get_name(), app.get_aliases(), app.get_description(), app.get_footer()};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty() || option == app.get_help_ptr()) continue;
    Grammar::Word word{.value = option->get_items_expected_max() == 0 ? "" : option->get_type_name(),
                       .help = option->get_description(),
                       .required = option->get_required() ||
                                   dynamic_cast<AllRequiredFormatter*>(app.get_formatter().get()) != nullptr,
                       .repeatable = option->get_expected_max() > 1};
    for (const std::string& name : option->get_snames()) word.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) word.names.push_back("--" + name);
    if (option->get_positional()) word.names = {option->get_name()};
    (option->get_positional() ? grammar.positionals : grammar.flags).push_back(std::move(word));
  }
  for (const CLI::App* command : app.get_subcommands(nullptr))
    grammar.commands.push_back(GrammarOf(*command));
  return grammar;
}

}  // namespace

CommandLine::CommandLine(mode_t users_umask, std::vector<std::string> job)
    : job_{.job = std::move(job), .umask = users_umask},
      view_{.umask = users_umask},
      check_{.umask = users_umask},
      embed_{.umask = users_umask} {
  app_.set_version_flag("--version", "feedfs " FEEDFS_VERSION);
  app_.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  app_.get_formatter()->column_width(kHelpColumn);
  app_.require_subcommand(0, 1);
  app_.footer(R"(Examples:
  feedfs mount s3://bucket/imagenet ~/data     then train on ~/data/train
  feedfs view create small s3://bucket/imagenet/train --sample 10%     then on ~/data/.views/small
  feedfs status
  feedfs unmount ~/data
'feedfs COMMAND --help' tells more.)");
  AddMount();
  AddRun();
  AddRefresh();
  AddRestart();
  AddUnmount();
  AddStatus();
  AddList();
  AddWarm();
  AddView();
  AddCheck();
  AddEmbed();
  AddTrain();
  AddScores();
  AddCache();
  AddDoctor();
}

int CommandLine::Run(const SecretWords& typed) {
  const Grammar grammar = GrammarOf(app_);
  const std::vector<std::string> given = WithMountOptionsAsFlags(grammar, typed.words());
  // For the build and for the shells.
  if (!given.empty() && (given[0] == "__manual" || given[0] == "__complete")) {
    std::cout << (given[0] == "__manual" ? ManualOf(grammar)
                                         : CompletionsOf(grammar, {given.begin() + 1, given.end()}));
    return 0;
  }
  if (!given.empty() && given[0] == kSuccessorCommand)
    RunSuccessor(std::bind_front(&CommandLine::ParseMount, this));
  if (!given.empty() && !given[0].starts_with('-') && grammar.FindCommand(given[0]) == nullptr) {
    std::string names;
    for (const Grammar& command : grammar.commands) names += (names.empty() ? "" : ", ") + command.name;
    LogError(typed.Hide("there is no command '" + given[0] + "'; choose from " + names +
                        ", or see 'feedfs --help'"));
    return kUsageError;
  }
  if (given == std::vector<std::string>{"run"} && !job_.job.empty()) BecomeJob(job_);
  mount_.words = job_.mount.words = given;
  try {
    app_.parse(std::vector(given.rbegin(), given.rend()));
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app_.exit(error);
    std::string words = "feedfs ";
    for (const CLI::App* app = &app_; !app->get_subcommands().empty();) {
      app = app->get_subcommands().front();
      words += app->get_name() + " ";
    }
    // What is missing may be missing because a flag was misspelt.
    const std::vector<std::string> unknown = app_.remaining(true);
    const auto flag = std::ranges::find_if(unknown, [](const std::string& word) {
      return word.starts_with('-') && word != "--" && word != "-";
    });
    const std::string cause =
        flag == unknown.end() ? error.what() : "there is no flag " + std::string(SplitAt(*flag, '=').first);
    LogError(typed.Hide(cause) + "; see '" + words + "--help'");
    return kUsageError;
  }
  if (!run_) {
    std::cerr << app_.help();
    return kUsageError;
  }
  Status status = snapshot_ != nullptr ? PrepareSources(*snapshot_) : Status();
  if (status.ok()) status = run_();
  if (status.ok() && (std::fflush(stdout) != 0 || std::ferror(stdout) != 0))
    status = IoError("cannot write the output; check the space on its disk");
  if (!status.ok()) LogError(typed.Hide(status.message()));
  return status.ok() ? 0 : EXIT_FAILURE;
}

Result<DaemonOptions> CommandLine::ParseMount(const std::vector<std::string>& words) try {
  job_.job = {""};  // It is running already.
  app_.parse(std::vector(words.rbegin(), words.rend()));
  return words.front() == "run" ? job_.mount : mount_;
} catch (const CLI::ParseError&) {
  // The cause may show a secret.
  return InvalidError(
      "this version of feedfs does not take the flags that it was mounted with; unmount, and mount again");
}

CLI::App& CommandLine::AddCommand(CLI::App& parent, const std::string& name, const std::string& help,
                                  std::function<Status()> run, const std::string& examples) {
  CLI::App& command = *parent.add_subcommand(name, help);
  command.footer("Examples:\n" + examples);
  command.callback([this, run = std::move(run)] { run_ = run; });
  return command;
}

int RunCommandLine(const SecretWords& typed, std::vector<std::string> job, mode_t users_umask) {
  return CommandLine(users_umask, std::move(job)).Run(typed);
}

}  // namespace feedfs
