// The command line's grammar and help. It is all in this one file because CLI11 is slow to compile.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/grammar.h"
#include "cli/ownership_flags.h"
#include "cli/source_flags.h"
#include "views/numbers.h"

namespace feedfs {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;
constexpr size_t kHelpColumn = 30;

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

template <uint64_t kLeast>
Result<uint64_t> ParseSizeFrom(std::string_view text) {
  Result<uint64_t> size = ParseSize(text);
  if (size.ok() && *size < kLeast)
    return Status(Code::kInvalid, "it must be at least " + std::to_string(kLeast / kMiB) + "M");
  return size;
}

Result<Duration> ParseInterval(std::string_view text) {
  // As for watch(1), a bare number is seconds.
  Result<Duration> time = ParseDuration(
      std::string(text) + (text.find_first_not_of("0123456789.") == std::string_view::npos ? "s" : ""));
  if (time.ok() && *time < std::chrono::milliseconds(100))
    return Status(Code::kInvalid, "it must be at least 100ms");
  return time;
}

Result<uint64_t> ParseCacheSize(std::string_view text) {
  Result<uint64_t> size = ParseSize(text);
  // More likely a forgotten unit than a wish, and obeying it would empty the cache.
  if (size.ok() && *size > 0 && *size < 256 * kKiB) {
    return Status(Code::kInvalid,
                  FormatSize(*size) + " is too small; add a unit, as in 50G, or give 0 for no cache");
  }
  return size;
}

Result<uint64_t> ParseSeed(std::string_view text) {
  if (const std::optional<uint64_t> seed = ParseUnsigned(text)) return *seed;
  return Status(Code::kInvalid, "it must be a whole number from 0 up");
}

Result<std::vector<float>> ParseChannels(std::string_view text) {
  std::vector<float> values;
  for (const std::string_view part : Split(text, ',')) {
    const std::optional<double> value = ParseNumber(Trim(part));
    if (!value) return Status(Code::kInvalid, "it must be numbers with commas between, such as 0.5,0.5,0.5");
    values.push_back(static_cast<float>(*value));
  }
  return values;
}

// An empty value is likelier a shell variable that is not set than a wish for the default.
Result<std::string> NonEmpty(std::string_view text) {
  if (Trim(text).empty()) return Status(Code::kInvalid, "it is empty; give a value, or leave the flag out");
  return std::string(text);
}

// For a command whose last word is required, though CLI11 must not know it.
class AllRequiredFormatter : public CLI::Formatter {
  std::string make_option_usage(const CLI::Option* option) const override {
    return option->get_required() ? Formatter::make_option_usage(option) : option->get_name();
  }
};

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

class CommandLine {
 public:
  // `job` is what follows "--" after "run".
  CommandLine(mode_t users_umask, std::vector<std::string> job)
      : job_{.job = std::move(job), .umask = users_umask},
        view_{.umask = users_umask},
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
    AddUnmount();
    AddStatus();
    AddList();
    AddWarm();
    AddView();
    AddEmbed();
    AddTrain();
    AddScores();
    AddCache();
    AddDoctor();
  }

  int Run(const SecretWords& typed) {
    const Grammar grammar = GrammarOf(app_);
    const std::vector<std::string> given = WithMountOptionsAsFlags(grammar, typed.words());
    // For the build and for the shells.
    if (!given.empty() && (given[0] == "__manual" || given[0] == "__complete")) {
      std::cout << (given[0] == "__manual" ? ManualOf(grammar)
                                           : CompletionsOf(grammar, {given.begin() + 1, given.end()}));
      return 0;
    }
    if (!given.empty() && !given[0].starts_with('-') && grammar.FindCommand(given[0]) == nullptr) {
      std::string names;
      for (const Grammar& command : grammar.commands) names += (names.empty() ? "" : ", ") + command.name;
      LogError(typed.Hide("there is no command '" + given[0] + "'; choose from " + names +
                          ", or see 'feedfs --help'"));
      return kUsageError;
    }
    try {
      app_.parse(std::vector(given.rbegin(), given.rend()));
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      std::string words = "feedfs ";
      for (const CLI::App* app = &app_; !app->get_subcommands().empty();) {
        app = app->get_subcommands().front();
        words += app->get_name() + " ";
      }
      LogError(typed.Hide(error.what()) + "; see '" + words + "--help'");
      return kUsageError;
    }
    if (!run_) {
      std::cerr << app_.help();
      return kUsageError;
    }
    Status status = snapshot_ != nullptr ? PrepareSources(*snapshot_) : Status();
    if (status.ok()) status = run_();
    if (status.ok() && (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)) {
      status = {Code::kIo, "cannot write the output; check the space on its disk"};
    }
    if (!status.ok()) LogError(typed.Hide(status.message()));
    return status.ok() ? 0 : kFailure;
  }

 private:
  CLI::App& AddCommand(CLI::App& parent, const std::string& name, const std::string& help,
                       std::function<Status()> run, const std::string& examples) {
    CLI::App& command = *parent.add_subcommand(name, help);
    command.footer("Examples:\n" + examples);
    command.callback([this, run = std::move(run)] { run_ = run; });
    return command;
  }

  // Every command takes both, so that one set of flags serves all. Those that it has no use for are hidden.
  void AddPlaces(CLI::App& command, std::string* cache_dir, std::string* data_dir) {
    const auto add = [&](const char* name, std::string* value, const char* help) {
      command.add_option(name, value != nullptr ? *value : unused_, help)
          ->type_name("DIR")
          ->group(value != nullptr ? "Options" : "");
    };
    add("--cache-dir", cache_dir, "The cache [$FEEDFS_CACHE_DIR, else ~/.cache/feedfs]");
    add("--data-dir", data_dir,
        "Where views and scores are kept [$FEEDFS_DATA_DIR, else ~/.local/share/feedfs]");
  }

  // Accepts the flags of a source, which would make no difference.
  void IgnoreSourceFlags(CLI::App& command) {
    for (const char* name : {"--endpoint-url", "--region", "--profile", "--ca-bundle,--cacert", "--retry-for",
                             "--cache-size", "-H,--header", "-x,--proxy", "--host-connections",
                             "--shared-cache", "--shared-cache-endpoint-url", "--shared-cache-profile"}) {
      command.add_option(name, unused_)->group("");
    }
    for (const char* name : {"--no-sign-request", "--requester-pays", "--managed-identity"})
      command.add_flag(name)->group("");
  }

  static void AddRecipe(CLI::App& command, SnapshotArguments& snapshot) {
    Recipe& recipe = snapshot.recipe;
    command
        .add_option("SOURCE", snapshot.sources,
                    "s3://, gs://, az://, hf:// or https://, with {0..9} patterns; @FILE of URLs; a path; or "
                    "view://NAME. "
                    "Several merge; FOLDER=SOURCE puts one under a folder")
        ->required()
        ->type_name("")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    const std::string group = "Recipe, in the order applied";
    const auto add_text = [&](const char* name, std::string& value, const char* type, const char* help) {
      AddParsed(command, name, value, NonEmpty, help)->type_name(type)->group(group);
    };
    const auto add_each = [&](const char* name, const char* type, const char* help,
                              const std::function<void(const std::string&)>& take) {
      const auto checked = [name, take](const std::string& text) {
        if (const auto value = NonEmpty(text); !value.ok())
          throw CLI::ValidationError(name, value.status().message());
        take(text);
      };
      command.add_option_function<std::string>(name, checked, help)
          ->trigger_on_parse()
          ->type_name(type)
          ->group(group);
    };
    // As a flag, it takes a value only after an equals sign, and so never a SOURCE.
    command.add_flag("--expand{folders}")
        ->description("Show the members of tar and zip files: a/b.tar as a/b/, or with --expand=merge in a/")
        ->each([&recipe](const std::string& how) {
          if (how != "folders" && how != "merge") throw CLI::ValidationError("it takes =folders or =merge");
          recipe.expand = how == "merge" ? Recipe::Expand::kMerge : Recipe::Expand::kFolders;
        })
        ->group(group);
    command
        .add_flag("--skip-damaged", recipe.skip_damaged,
                  "Leave out archives and members that cannot be read, and count them")
        ->group(group);
    command.add_flag("--keep-junk", recipe.keep_junk, "Show .DS_Store, ._*, __MACOSX and the like")
        ->group(group);
    add_each("--labels", "TABLE", "Join CSV, TSV, JSON, JSON Lines or COCO: a file, a URL or -. Repeatable",
             [&recipe](const std::string& table) { recipe.tables.push_back({table}); });
    add_each("--on", "COLUMN", "The column of the table before it that names the files [found]",
             [&snapshot](const std::string& on) {
               (snapshot.recipe.tables.empty() ? snapshot.default_on : snapshot.recipe.tables.back().on) = on;
             });
    add_text("--label-from", recipe.label_from, "COLUMN",
             "Take label from this column or SQL [label, else the top folder]");
    add_each("--where", "SQL",
             "Keep the files for which this SQLite expression holds. Columns: path dir name stem ext size "
             "mtime label, and the tables'",
             [&recipe](const std::string& condition) { recipe.where.push_back(condition); });
    add_text("--group", recipe.group, "TEMPLATE", "Files with one value are one sample [{dir}/{stem}]");
    add_each("--exclude", "VIEW", "Leave out this view's files. Repeatable, or a pattern such as 'round-*'",
             [&recipe](const std::string& view) { recipe.exclude.push_back(view); });
    add_text("--embeddings", recipe.embeddings, "FILE",
             "For --dedup and kcenter: a .npy file with a row for each line of 'feedfs ls'");
    add_text("--dedup", recipe.dedup, "COSINE",
             "Remove samples that are this similar to another, such as 0.98");
    add_text("--sample", recipe.sample, "N|P%|SIZE",
             "Keep that many samples, or as many as fit a size such as 20G");
    add_text("--select", recipe.select, "METHOD",
             "How to choose them: random, kcenter, top or coverage [random]");
    add_text("--score", recipe.score, "COLUMN",
             "For top and coverage: a column, a reported score or SQL. Higher is harder");
    add_text("--drop-hardest", recipe.drop_hardest, "P%", "For coverage: the share to pass over [10%]");
    add_text("--balance", recipe.balance, "labels|none",
             "Whether each label keeps its proportion [labels; for top, none]");
    AddParsed(command, "--seed", recipe.seed, ParseSeed, "For --sample and --split [0]")
        ->type_name("N")
        ->group(group);
    add_text("--layout", recipe.layout, "TEMPLATE", "Rename, as in '{label}/{name}' [{path}]");
    add_text("--split", recipe.split, "PARTS", "Put each sample under a top folder, as in train=80,val=20");
  }

  void AddSourceFlags(CLI::App& command, SnapshotArguments& snapshot) {
    SourceOptions& options = snapshot.source_options;
    AddPlaces(command, &snapshot.cache_dir, &snapshot.data_dir);
    AddParsed(command, "--max-age", snapshot.max_age, ParseDuration,
              "Reuse a listing younger than this, such as 12h")
        ->type_name("TIME");
    command.add_flag("--offline", options.offline,
                     "Use the stored listing and the cache, and never the source");
    AddParsed(command, "--retry-for", options.retry_for, ParseDuration, "How long to wait out a fault [10m]")
        ->type_name("TIME");
    AddParsed(command, "--cache-size", snapshot.cache_size, ParseCacheSize,
              "Such as 50G [half of the disk's free space]")
        ->type_name("SIZE");
    command
        .add_option("--max-requests", snapshot.max_requests,
                    "The most downloads at once; it adapts below this [512]")
        ->type_name("N")
        ->check(CLI::Range(1, 4096).description(""));
    AddParsed(command, "--hedge-after", snapshot.hedge_after, ParseDuration,
              "Send a second request beside one that stalls this long; 0 for never [1s]")
        ->type_name("TIME")
        ->envname("FEEDFS_HEDGE_AFTER");
    AddParsed(command, "--memory", snapshot.memory, ParseSizeFrom<256 * kMiB>, "The budget for memory [2G]")
        ->type_name("SIZE");
    AddParsed(command, "--buffer-size", snapshot.buffer_size, ParseSizeFrom<16 * kMiB>,
              "Memory for downloads and read-ahead [an eighth of --memory]")
        ->type_name("SIZE");
    AddStoreFlags(command, options);
    const auto add_shared = [&](const char* name, std::string& value, const char* type, const char* help) {
      return AddParsed(command, name, value, NonEmpty, help)->type_name(type)->group("Many machines");
    };
    SharedCacheArguments& shared = snapshot.shared_cache;
    CLI::Option* url = add_shared("--shared-cache", shared.url, "URL",
                                  "A second cache that machines share: s3://bucket/prefix");
    add_shared("--shared-cache-endpoint-url", shared.endpoint_url, "URL", "Its store [$AWS_ENDPOINT_URL]")
        ->needs(url);
    add_shared("--shared-cache-profile", shared.profile, "NAME",
               "Its profile in ~/.aws [the usual credentials]")
        ->needs(url);
    command.preparse_callback([this, &snapshot](size_t) { snapshot_ = &snapshot; });
  }

  static void AddStoreFlags(CLI::App& command, SourceOptions& options) {
    const char* group = "Buckets";
    const auto add_text = [&](const char* name, std::string& value, const char* type, const char* help) {
      command.add_option(name, value, help)->type_name(type)->group(group);
    };
    const auto add_switch = [&](const char* name, bool& value, const char* help) {
      command.add_flag(name, value, help)->group(group);
    };
    add_text("--endpoint-url", options.endpoint_url, "URL",
             "A store other than the usual one [for S3, $AWS_ENDPOINT_URL]");
    add_switch("--no-sign-request", options.no_sign_request, "Send no credentials, for a public bucket");
    add_text("--region", options.region, "NAME",
             "S3: where to look first; a bucket elsewhere is found [$AWS_REGION]");
    add_text("--profile", options.profile, "NAME", "S3: a profile in ~/.aws [$AWS_PROFILE]");
    add_switch("--requester-pays", options.requester_pays, "S3: agree to be billed for the reads");
    add_switch("--managed-identity", options.managed_identity, "Azure: sign in as this machine or pod");
    group = "Network";
    command
        .add_option("-H,--header", options.headers,
                    "For http(s) sources: 'Name: value', or @FILE with one a line. Repeatable")
        ->type_name("HEADER")
        ->allow_extra_args(false)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->group(group);
    add_text("-x,--proxy", options.proxy, "URL", "As for curl [$https_proxy, $http_proxy, $no_proxy]");
    add_text("--ca-bundle,--cacert", options.ca_bundle, "FILE",
             "Certificate authorities to trust [$AWS_CA_BUNDLE, $CURL_CA_BUNDLE]");
    command
        .add_option("--host-connections", options.host_connections,
                    "The most at once to a web server that is no object store [8]")
        ->type_name("N")
        ->check(CLI::Range(1, 4096).description(""))
        ->group(group);
  }

  void AddMount() {
    CLI::App& command = AddCommand(
        app_, "mount", "Show a dataset as a read-only directory", [this] { return RunMount(mount_); },
        R"(  feedfs mount s3://bucket/imagenet ~/data
  feedfs mount s3://bucket/coco ~/coco --endpoint-url http://minio:9000 --profile lab
  feedfs mount /nfs/datasets/places ~/places --cache-dir /nvme/feedfs --cache-size 500G
  feedfs mount s3://bucket/shards ~/data --expand=merge
  feedfs mount hf://datasets/ylecun/mnist ~/mnist
  feedfs mount 'https://example.org/shard-{000..127}.tar' ~/shards --expand=merge
  feedfs mount view://dogs ~/dogs
  feedfs mount train=s3://bucket/a val=s3://bucket/b ~/data --where "ext = 'jpg'")");
    command.add_flag("-f,--foreground", mount_.foreground, "Stay in the foreground, and log to stderr");
    AddMountFlags(command, mount_, [] {});
  }

  void AddRun() {
    CLI::App& command = AddCommand(
        app_, "run", "Mount for the life of the command that follows --, and exit as that does",
        [this] { return RunJob(job_); },
        R"(  feedfs run s3://bucket/imagenet /tmp/data -- python train.py --data /tmp/data/train
  feedfs run view://dogs dogs --cache-size 50G -- torchrun --nproc-per-node 8 train.py)");
    AddMountFlags(command, job_.mount, [this] {
      if (job_.job.empty()) throw CLI::RequiredError("-- COMMAND");
    });
  }

  void AddMountFlags(CLI::App& command, MountArguments& mount, std::function<void()> check) {
    AddSourceFlags(command, mount.snapshot);
    AddRecipe(command, mount.snapshot);
    // The sources take every word, so the mount point is taken back from them.
    command.add_option("MOUNTPOINT", unused_, "An empty directory")->type_name("");
    command.formatter(std::make_shared<AllRequiredFormatter>())->get_formatter()->column_width(kHelpColumn);
    command.parse_complete_callback([&mount, check = std::move(check)] {
      std::vector<std::string>& words = mount.snapshot.sources;
      if (words.size() < 2) throw CLI::RequiredError("MOUNTPOINT");
      mount.point = words.back();
      words.pop_back();
      check();
    });
    AddParsed(command, "--scratch", mount.scratch, NonEmpty,
              "Let new files be made anywhere in the mount, and keep them here")
        ->type_name("DIR");
    AddParsed(command, "--log-file", mount.log_file, NonEmpty,
              "Where the daemon logs [in the cache directory]")
        ->type_name("FILE");
    AddParsed(
        command, "--node", mount.node, ClusterNode::Parse,
        "This is machine I, from 0, of N, and fetches only its ranks' share [as torchrun or Slurm says]")
        ->type_name("I/N")
        ->group("Many machines");
    AddParsed(command, "--metrics", mount.metrics, NonEmpty,
              "Serve Prometheus metrics on this port of loopback, or on HOST:PORT")
        ->type_name("ADDRESS");
    command
        .add_option("-o", mount.options,
                    "As in fstab: these flags without their dashes, and the kernel's options")
        ->type_name("OPTIONS")
        ->allow_extra_args(false)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    const char* group = "Other users";
    Ownership& ownership = mount.ownership;
    command
        .add_flag("--allow-other", mount.allow_other, "Let other users read the mount, as its modes allow")
        ->group(group);
    AddParsed(command, "--uid", ownership.uid, ParseUser, "The files' owner [you]")
        ->type_name("USER")
        ->group(group);
    AddParsed(command, "--gid", ownership.gid, ParseGroup, "The files' group [yours]")
        ->type_name("GROUP")
        ->group(group);
    AddParsed(command, "--file-mode", ownership.file_mode, ParseMode, "The files' mode [644]")
        ->type_name("MODE")
        ->group(group);
    AddParsed(command, "--dir-mode", ownership.folder_mode, ParseMode, "The folders' mode [755]")
        ->type_name("MODE")
        ->group(group);
    AddParsed(command, "--umask", ownership.umask, ParseMode, "Takes these bits from both modes [0]")
        ->type_name("MODE")
        ->group(group);
  }

  void AddUnmount() {
    CLI::App& command = AddCommand(
        app_, "unmount", "Remove a mount, also a stale one", [this] { return RunUnmount(unmount_); },
        "  feedfs unmount ~/data");
    command.alias("umount");
    command.add_option("MOUNTPOINT", unmount_.point, "Where it is mounted")->required()->type_name("");
    command.add_flag("-l,--lazy", unmount_.lazy, "Even if it is in use; those using it can finish");
    AddPlaces(command, nullptr, nullptr);
  }

  void AddStatus() {
    CLI::App& command = AddCommand(
        app_, "status", "Show what mounts are doing, what failed and what was left out",
        [this] { return RunStatus(status_); },
        "  feedfs status\n  feedfs status ~/data --watch\n  feedfs status ~/data --json");
    command.add_option("MOUNTPOINT", status_.point, "One mount [all of yours]")->type_name("");
    command.add_flag("--json", status_.json, "An object for one mount, an array for all");
    CLI::Option* watch = command.add_flag(
        "-w,--watch", status_.watch,
        "Keep showing rates, and whether data holds up training; with --json, a line each time");
    AddParsed(command, "--interval", status_.interval, ParseInterval, "How often [1s]")
        ->type_name("TIME")
        ->needs(watch);
    AddPlaces(command, nullptr, nullptr);
  }

  void AddList() {
    CLI::App& command = AddCommand(
        app_, "ls", "Print a dataset's paths in byte order, without mounting it",
        [this] { return RunList(list_); },
        R"(  feedfs ls s3://bucket/imagenet | wc -l
  feedfs ls s3://bucket/imagenet --max-age 1d --json
  feedfs ls s3://bucket/imagenet --left-out
  feedfs ls s3://bucket/imagenet --where 'size > 1000000')");
    AddSourceFlags(command, list_.snapshot);
    AddRecipe(command, list_.snapshot);
    CLI::Option* json =
        command.add_flag("--json", list_.json, "A JSON object a line, with size, mtime and version");
    command.add_flag("-0,--null", list_.null, "End each path with a NUL byte, for xargs -0")->excludes(json);
    command.add_flag("--left-out", list_.left_out, "Print what a mount would leave out instead");
  }

  void AddWarm() {
    CLI::App& command = AddCommand(
        app_, "warm", "Fetch a mounted file or folder into the cache now",
        [this] { return warm_.order.empty() ? RunWarm(warm_) : RunWarmOrder(warm_); },
        "  feedfs warm ~/data/val\n  feedfs warm --order epoch.txt ~/data/train");
    command
        .add_option(
            "PATH", warm_.paths,
            "A file or folder in a mount. With --order, the folder that its paths are relative to [.]")
        ->type_name("")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    AddParsed(command, "--order", warm_.order, NonEmpty,
              "Announce the order of coming reads instead: one path a line, or - for a pipe")
        ->type_name("FILE");
    command.parse_complete_callback([this] {
      if (warm_.paths.empty() && warm_.order.empty()) throw CLI::RequiredError("PATH");
    });
    AddPlaces(command, nullptr, nullptr);
  }

  void AddView() {
    CLI::App& view = *app_.add_subcommand(
        "view", "Filter, label, sample, split or re-arrange a dataset, without copying it");
    view.require_subcommand(1);
    view.footer(
        "Examples:\n  feedfs view create small s3://bucket/imagenet/train --sample 10%\n  feedfs view show "
        "small\n  feedfs mount view://small ~/small");
    const auto add = [&](const char* name, const char* help, Status (*run)(const ViewArguments&),
                         const char* examples) -> CLI::App& {
      return AddCommand(
          view, name, help, [this, run] { return run(view_); }, examples);
    };
    const auto add_name = [&](CLI::App& command) {
      command.add_option("NAME", view_.name, "The view's name")->required()->type_name("");
    };
    CLI::App& create =
        add("create", "Make a view, and freeze its files", RunViewCreate,
            R"-(  feedfs view create shoes s3://bucket/fashion --where "label IN ('sandal', 'boot')"
  feedfs view create breeds s3://bucket/dogs --labels labels.csv --layout '{breed}/{name}' --split train=80,val=20
  feedfs view create dogs s3://bucket/coco/train2017 --labels instances_train2017.json --where "label = 'dog'")-");
    add_name(create);
    AddRecipe(create, view_.snapshot);
    CLI::App& list = add("list", "Name the stored views", RunViewList, "  feedfs view list");
    list.alias("ls");
    CLI::App& show = add(
        "show", "Print a view's recipe, totals and labels",
        [](const ViewArguments& given) {
          return given.html.empty() ? RunViewShow(given) : RunViewHtml(given);
        },
        "  feedfs view show dogs\n  feedfs view show dogs --html dogs.html");
    CLI::App& refresh = add("refresh", "Run a view's recipe again, and report what changed", RunViewRefresh,
                            "  feedfs view refresh dogs");
    CLI::App& remove =
        add("rm", "Remove a view; its source is not touched", RunViewRemove, "  feedfs view rm dogs");
    CLI::App& save = add("export", "Write a view as one file, with no secrets", RunViewExport,
                         "  feedfs view export dogs dogs.feedfs\n  feedfs view export dogs "
                         "s3://bucket/views/dogs.feedfs     which can be mounted as it is");
    CLI::App& load =
        add("import", "Add a view from an exported file", RunViewImport, "  feedfs view import dogs.feedfs");
    for (CLI::App* command : {&show, &refresh, &remove, &save}) add_name(*command);
    for (CLI::App* command : {&save, &load})
      command->add_option("FILE", view_.file, "A path, a URL or -")->required()->type_name("");
    load.add_option("NAME", view_.name, "Its name here [the exporter's]")->type_name("");
    for (CLI::App* command : {&create, &load})
      command->add_flag("--force", view_.force, "Replace a view of that name");
    save.add_flag("--force", view_.force, "Replace a file that is no export");
    for (CLI::App* command : {&list, &show}) command->add_flag("--json", view_.json, "Print JSON");
    AddParsed(show, "--html", view_.html, NonEmpty,
              "Write a web page instead, with the source's counts and thumbnails")
        ->type_name("FILE")
        ->excludes("--json");
    for (CLI::App* command : {&create, &refresh, &show, &save, &load})
      AddSourceFlags(*command, view_.snapshot);
    for (CLI::App* command : {&save, &load}) {
      for (CLI::Option* option : command->get_options()) {
        const bool of_no_use =
            option->get_group() == "Many machines" ||
            (option->get_group() == "Options" && !option->get_positional() &&
             !std::set<std::string>{"--help", "--force", "--data-dir", "--retry-for"}.contains(
                 option->get_name()));
        if (of_no_use) option->group("");
      }
    }
    show.get_option("--retry-for")->description("How long to wait out a fault [10s]");
    show.preparse_callback([this](size_t) {
      snapshot_ = &view_.snapshot;
      snapshot_->source_options.retry_for = std::chrono::seconds(10);
    });
    for (CLI::App* command : {&list, &remove}) {
      AddPlaces(*command, nullptr, &view_.snapshot.data_dir);
      IgnoreSourceFlags(*command);
    }
  }

  void AddEmbed() {
    CLI::App& command = AddCommand(
        app_, "embed", "Run an image model over a dataset, for --dedup and --select kcenter",
        [this] { return RunEmbed(embed_); },
        R"(  python -m feedfs export-model resnet18.a1_in1k -o resnet18.pt
  feedfs embed s3://bucket/imagenet/train --model resnet18.pt -o train.npy)");
    AddParsed(command, "--model", embed_.model, NonEmpty, "A TorchScript model")
        ->type_name("FILE")
        ->required();
    AddParsed(command, "-o,--output", embed_.output, NonEmpty,
              "A .npy file, with a row for each line of 'feedfs ls'. A run that was cut short goes on")
        ->type_name("FILE")
        ->required();
    AddParsed(command, "--device", embed_.device, NonEmpty, "cpu, cuda or cuda:N [cuda, if there is one]")
        ->type_name("NAME");
    command.add_option("--batch-size", embed_.batch_size, "Images at once [64]")
        ->type_name("N")
        ->check(CLI::Range(1, 4096).description(""));
    const char* group = "Preprocessing, by default as the model was exported, or else ImageNet's";
    Preprocessing::Flags& flags = embed_.preprocessing;
    command.add_option("--image-size", flags.side, "The side of the model's input [224]")
        ->type_name("N")
        ->check(CLI::Range(1, Preprocessing::kLargestSide).description(""))
        ->group(group);
    command.add_option("--crop", flags.crop, "How much of the shorter side is kept [0.875]")
        ->type_name("SHARE")
        ->check(CLI::Range(0.1, 1.0).description(""))
        ->group(group);
    AddParsed(command, "--mean", flags.mean, ParseChannels,
              "Of pixels from 0 to 1; one number for grey [0.485,0.456,0.406]")
        ->type_name("R,G,B")
        ->group(group);
    AddParsed(command, "--std", flags.deviation, ParseChannels, "Likewise [0.229,0.224,0.225]")
        ->type_name("R,G,B")
        ->group(group);
    AddSourceFlags(command, embed_.snapshot);
    AddRecipe(command, embed_.snapshot);
  }

  void AddTrain() {
    CLI::App& command = AddCommand(
        app_, "train", "Train a classifier, to see how fast a folder feeds it and how long it stalls",
        [this] { return RunTrain(train_); },
        "  feedfs train ~/data/train --steps 500\n  feedfs train ~/fashion --model cnn --image-size 28 "
        "--epochs 2");
    TrainingOptions& options = train_.options;
    command.add_option("FOLDER", train_.folder, "A folder of class folders, in a mount or not")
        ->required()
        ->type_name("");
    command.add_option("--model", options.model, "resnet18 or cnn, a small one [resnet18]")
        ->type_name("NAME")
        ->check(CLI::IsMember({"resnet18", "cnn"}).description(""));
    AddParsed(command, "--device", options.device, NonEmpty, "cpu, cuda or cuda:N [cuda, if there is one]")
        ->type_name("NAME");
    const auto add = [&](const char* name, auto& value, auto least, auto most, const char* help) {
      command.add_option(name, value, help)->type_name("N")->check(CLI::Range(least, most).description(""));
    };
    add("--epochs", train_.epochs, 1, INT32_MAX, "Passes over the images [1]");
    add("--steps", options.most_steps, 1, INT32_MAX, "End each epoch after this many batches");
    add("--batch-size", options.batch_size, 1, 4096, "Images a step [64]");
    add("--workers", options.workers, 1, 1024, "Threads that read and decode [4]");
    add("--image-size", options.image_size, 8, Preprocessing::kLargestSide,
        "The side that images are cut to [224]");
    add("--seed", options.seed, 0U, UINT32_MAX, "Of the weights and the order [0]");
    add("--lr", options.learning_rate, 1e-9, 10.0, "The learning rate of SGD [0.02]");
    command.add_flag("--json", train_.json, "Print a line of JSON an epoch, with each step's loss");
  }

  void AddScores() {
    CLI::App& scores =
        *app_.add_subcommand("scores", "Look into or remove the scores that training has reported");
    scores.require_subcommand(1);
    scores.footer(
        "Examples:\n  feedfs scores list\n  feedfs scores show loss s3://bucket/imagenet/train > loss.csv");
    CLI::App& list = AddCommand(
        scores, "list", "Name the stored scores", [this] { return RunScoresList(scores_); },
        "  feedfs scores list");
    list.alias("ls");
    list.add_flag("--json", scores_.json, "Print JSON");
    CLI::App& show = AddCommand(
        scores, "show", "Print a dataset's scores as CSV, which --labels can read",
        [this] { return RunScoresShow(scores_); },
        "  feedfs scores show loss s3://bucket/imagenet/train > loss.csv");
    CLI::App& remove = AddCommand(
        scores, "rm", "Remove the scores of this name, for every dataset",
        [this] { return RunScoresRemove(scores_); }, "  feedfs scores rm loss");
    for (CLI::App* command : {&show, &remove})
      command->add_option("SCORE", scores_.name, "Their name")->required()->type_name("");
    AddSourceFlags(show, scores_.snapshot);
    AddRecipe(show, scores_.snapshot);
    for (CLI::App* command : {&list, &remove}) {
      AddPlaces(*command, nullptr, &scores_.snapshot.data_dir);
      IgnoreSourceFlags(*command);
    }
  }

  void AddCache() {
    CLI::App& cache = *app_.add_subcommand("cache", "Look into, check or empty the cache");
    cache.require_subcommand(1);
    cache.footer(
        "Examples:\n  feedfs cache ls\n  feedfs cache verify\n  feedfs cache clear s3://bucket/imagenet");
    AddPlaces(cache, &cache_.cache_dir, nullptr);
    CLI::App& list = AddCommand(
        cache, "ls", "Show what is cached of each source", [this] { return RunCacheList(cache_); },
        "  feedfs cache ls --cache-dir /nvme/feedfs");
    list.add_flag("--json", cache_.json, "One JSON object");
    CLI::App& verify = AddCommand(
        cache, "verify", "Check every checksum; drop what is damaged, and then exit with 1",
        [this] { return RunCacheVerify(cache_); }, "  feedfs cache verify");
    CLI::App& clear = AddCommand(
        cache, "clear", "Remove cached data and listings", [this] { return RunCacheClear(cache_); },
        "  feedfs cache clear\n  feedfs cache clear s3://bucket/imagenet");
    clear.add_option("SOURCE", cache_.source, "Only this source's [everything]")->type_name("");
    for (CLI::App* command : {&list, &verify, &clear}) AddPlaces(*command, &cache_.cache_dir, nullptr);
  }

  void AddDoctor() {
    CLI::App& command = AddCommand(
        app_, "doctor", "Check this machine and a source, and say what to change",
        [this] { return RunDoctor(doctor_); },
        "  feedfs doctor\n  feedfs doctor s3://bucket/imagenet --profile lab");
    doctor_.snapshot.source_options.retry_for = std::chrono::seconds(10);
    command.add_option("SOURCE", doctor_.snapshot.sources, "Also try listing and reading this")
        ->type_name("")
        ->expected(0, 1);
    command.add_flag("--json", doctor_.json, "An array of the findings");
    AddSourceFlags(command, doctor_.snapshot);
    command.get_option("--retry-for")->description("How long to wait out a fault [10s]");
    for (const char* name :
         {"--max-age", "--offline", "--max-requests", "--hedge-after", "--memory", "--buffer-size"})
      command.get_option(name)->group("");
  }

  CLI::App app_{"Shows remote datasets as local directories, fast enough to train from.", "feedfs"};
  std::function<Status()> run_;
  MountArguments mount_;
  RunArguments job_;
  UnmountArguments unmount_;
  StatusArguments status_;
  ListArguments list_;
  WarmArguments warm_;
  ViewArguments view_;
  EmbedArguments embed_;
  TrainArguments train_;
  ScoresArguments scores_;
  CacheArguments cache_;
  DoctorArguments doctor_;
  SnapshotArguments* snapshot_ = nullptr;  // That of the command that was given, if it has one.
  std::string unused_;
};

void PrepareProcess() {
  // A file-size limit is to be a failed write, like a full disk.
  (void)std::signal(SIGXFSZ, SIG_IGN);
  // If a standard stream is closed, the next file opened would take its place, and be written over.
  int fd = 0;
  while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO) {
  }
  close(fd);
}

}  // namespace
}  // namespace feedfs

int main(int argc, char** argv) {
  try {
    feedfs::PrepareProcess();
    char** const end = argv + argc;
    // A job's words are its own.
    char** const dashes =
        argc > 1 && std::string_view(argv[1]) == "run" ? std::find(argv, end, std::string_view("--")) : end;
    std::vector<std::string> job(dashes == end ? end : dashes + 1, end);
    return feedfs::CommandLine(umask(077), std::move(job)).Run(feedfs::SecretWords({argv, dashes}));
  } catch (const std::exception& error) {
    feedfs::LogError(error.what());
    return feedfs::kFailure;
  }
}
