// The command line's grammar and help. It is all in this one file because CLI11 is slow to compile.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "base/log.h"
#include "base/units.h"
#include "cli/commands.h"

namespace feedfs {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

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

Result<uint64_t> ParseBufferSize(std::string_view text) {
  Result<uint64_t> size = ParseSize(text);
  if (size.ok() && *size < 16 * kMiB) return Status(Code::kInvalid, "it must be at least 16M");
  return size;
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

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "feedfs " FEEDFS_VERSION);
    app_.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    app_.get_formatter()->column_width(30);
    app_.require_subcommand(0, 1);
    app_.footer(R"(Examples:
  feedfs mount s3://bucket/imagenet ~/data     then train on ~/data/train
  feedfs status
  feedfs unmount ~/data
'feedfs COMMAND --help' tells more.)");
    AddMount();
    AddUnmount();
    AddStatus();
    AddList();
    AddWarm();
    AddCache();
  }

  int Run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      const auto chosen = app_.get_subcommands();
      LogError(std::string(error.what()) + "; see 'feedfs " +
               (chosen.empty() ? "" : chosen[0]->get_name() + " ") + "--help'");
      return kUsageError;
    }
    if (!run_) {
      std::cerr << app_.help();
      return kUsageError;
    }
    Status status = run_();
    if (status.ok() && (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)) {
      status = {Code::kIo, "cannot write the output; check the space on its disk"};
    }
    if (!status.ok()) LogError(status.message());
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

  void AddPlaces(CLI::App& command, std::string& cache_dir, bool shown) {
    const std::string group = shown ? "Options" : "";
    command.add_option("--cache-dir", cache_dir, "The cache [$FEEDFS_CACHE_DIR, else ~/.cache/feedfs]")
        ->type_name("DIR")
        ->group(group);
    // The data directory is for what users create. No command stores anything there yet.
    command.add_option("--data-dir", unused_)->group("");
  }

  void AddSnapshot(CLI::App& command, SnapshotArguments& snapshot) {
    SourceOptions& options = snapshot.source_options;
    command.add_option("SOURCE", snapshot.source, "s3://bucket/prefix, or a local path")
        ->required()
        ->type_name("");
    AddPlaces(command, snapshot.cache_dir, true);
    AddParsed(command, "--max-age", snapshot.max_age, ParseDuration,
              "Reuse a listing younger than this, such as 12h")
        ->type_name("TIME");
    command.add_flag("--offline", options.offline,
                     "Use the stored listing and the cache, and never the source");
    command.add_flag("--keep-junk", snapshot.keep_junk, "Show .DS_Store, ._*, __MACOSX and the like");
    AddParsed(command, "--retry-for", options.retry_for, ParseDuration, "How long to wait out a fault [10m]")
        ->type_name("TIME");
    const auto add_s3 = [&](const char* name, std::string& value, const char* type, const char* help) {
      command.add_option(name, value, help)->type_name(type)->group("S3");
    };
    add_s3("--endpoint-url", options.endpoint_url, "URL", "A store other than AWS [$AWS_ENDPOINT_URL]");
    add_s3("--region", options.region, "NAME",
           "Where to look first; a bucket elsewhere is found [$AWS_REGION]");
    add_s3("--profile", options.profile, "NAME", "A profile in ~/.aws [$AWS_PROFILE]");
    add_s3("--ca-bundle", options.ca_bundle, "FILE", "Certificate authorities to trust [$AWS_CA_BUNDLE]");
    command
        .add_flag("--no-sign-request", options.no_sign_request, "Send no credentials, for a public bucket")
        ->group("S3");
  }

  void AddMount() {
    CLI::App& command = AddCommand(
        app_, "mount", "Show a dataset as a read-only directory", [this] { return RunMount(mount_); },
        R"(  feedfs mount s3://bucket/imagenet ~/data
  feedfs mount s3://bucket/coco ~/coco --endpoint-url http://minio:9000 --profile lab
  feedfs mount /nfs/datasets/places ~/places --cache-dir /nvme/feedfs --cache-size 500G)");
    AddSnapshot(command, mount_.snapshot);
    command.add_option("MOUNTPOINT", mount_.point, "An empty directory")->required()->type_name("");
    AddParsed(command, "--cache-size", mount_.cache_size, ParseCacheSize,
              "Such as 50G [half of the disk's free space]")
        ->type_name("SIZE");
    command.add_flag("-f,--foreground", mount_.foreground, "Stay in the foreground, and log to stderr");
    command.add_flag("--allow-other", mount_.allow_other, "Let other users read the mount");
    command.add_option("-o", mount_.options, "FUSE mount options, separated by commas")
        ->type_name("OPTIONS")
        ->allow_extra_args(false)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    command
        .add_option("--max-requests", mount_.max_requests,
                    "The most downloads at once; it adapts below this [512]")
        ->type_name("N")
        ->check(CLI::Range(1, 4096).description(""));
    AddParsed(command, "--buffer-size", mount_.buffer_size, ParseBufferSize,
              "Memory for downloads and read-ahead [256M]")
        ->type_name("SIZE");
  }

  void AddUnmount() {
    CLI::App& command = AddCommand(
        app_, "unmount", "Remove a mount, also a stale one", [this] { return RunUnmount(unmount_); },
        "  feedfs unmount ~/data");
    command.alias("umount");
    command.add_option("MOUNTPOINT", unmount_.point, "Where it is mounted")->required()->type_name("");
    command.add_flag("-l,--lazy", unmount_.lazy, "Even if it is in use; those using it can finish");
    AddPlaces(command, unused_, false);
  }

  void AddStatus() {
    CLI::App& command = AddCommand(
        app_, "status", "Show what mounts are doing, what failed and what was left out",
        [this] { return RunStatus(status_); }, "  feedfs status\n  feedfs status ~/data --json");
    command.add_option("MOUNTPOINT", status_.point, "One mount [all of yours]")->type_name("");
    command.add_flag("--json", status_.json, "An object for one mount, an array for all");
    AddPlaces(command, unused_, false);
  }

  void AddList() {
    CLI::App& command = AddCommand(
        app_, "ls", "Print a dataset's paths in byte order, without mounting it",
        [this] { return RunList(list_); },
        R"(  feedfs ls s3://bucket/imagenet | wc -l
  feedfs ls s3://bucket/imagenet --max-age 1d --json
  feedfs ls s3://bucket/imagenet --left-out)");
    AddSnapshot(command, list_.snapshot);
    CLI::Option* json =
        command.add_flag("--json", list_.json, "A JSON object a line, with size, mtime and version");
    command.add_flag("-0,--null", list_.null, "End each path with a NUL byte, for xargs -0")->excludes(json);
    command.add_flag("--left-out", list_.left_out, "Print what a mount would leave out instead");
    command.add_option("--cache-size", unused_)->group("");  // So that one set of flags serves mount and ls.
  }

  void AddWarm() {
    CLI::App& command = AddCommand(
        app_, "warm", "Fetch a mounted file or folder into the cache now", [this] { return RunWarm(warm_); },
        "  feedfs warm ~/data/val");
    command.add_option("PATH", warm_, "A file or folder in a mount")
        ->required()
        ->type_name("")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    AddPlaces(command, unused_, false);
  }

  void AddCache() {
    CLI::App& cache = *app_.add_subcommand("cache", "Look into, check or empty the cache");
    cache.require_subcommand(1);
    cache.footer(
        "Examples:\n  feedfs cache ls\n  feedfs cache verify\n  feedfs cache clear s3://bucket/imagenet");
    AddPlaces(cache, cache_.cache_dir, false);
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
    for (CLI::App* command : {&list, &verify, &clear}) AddPlaces(*command, cache_.cache_dir, true);
  }

  CLI::App app_{"Shows remote datasets as local directories, fast enough to train from.", "feedfs"};
  std::function<Status()> run_;
  MountArguments mount_;
  UnmountArguments unmount_;
  StatusArguments status_;
  ListArguments list_;
  std::vector<std::string> warm_;
  CacheArguments cache_;
  std::string unused_;
};

void PrepareProcess() {
  umask(077);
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
    return feedfs::CommandLine().Run(argc, argv);
  } catch (const std::exception& error) {
    feedfs::LogError(error.what());
    return feedfs::kFailure;
  }
}
