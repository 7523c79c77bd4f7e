// The commands that make, watch and look after mounts and their cache.
#include "cli/ownership_flags.h"
#include "cli/syntax/command_line.h"

namespace feedfs {

void CommandLine::AddMount() {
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

void CommandLine::AddRun() {
  CLI::App& command = AddCommand(
      app_, "run", "Run the command that follows -- with the lookahead, mounting for its life",
      [this] { return RunJob(job_); },
      R"(  feedfs run s3://bucket/imagenet /tmp/data -- python train.py --data /tmp/data/train
  feedfs run view://dogs dogs --cache-size 50G -- torchrun --nproc-per-node 8 train.py
  feedfs run -- python train.py --data ~/data/train     with no source, for mounts that exist)");
  AddMountFlags(command, job_.mount, [this] {
    if (job_.job.empty()) throw CLI::RequiredError("-- COMMAND");
  });
}

void CommandLine::AddMountFlags(CLI::App& command, DaemonOptions& mount, std::function<void()> check) {
  AddSourceFlags(command, mount.dataset);
  AddRecipe(command, mount.dataset);
  // The sources take every word, so the mount point is taken back from them.
  command
      .add_option("MOUNTPOINT", unused_,
                  "An empty directory, or /dev/fd/N for a device that a helper has mounted")
      ->type_name("");
  command.formatter(std::make_shared<AllRequiredFormatter>())->get_formatter()->column_width(kHelpColumn);
  command.parse_complete_callback([&mount, check = std::move(check)] {
    std::vector<std::string>& words = mount.dataset.sources;
    if (words.size() < 2) throw CLI::RequiredError("MOUNTPOINT");
    mount.point = words.back();
    words.pop_back();
    check();
  });
  AddParsed(command, "--scratch", mount.scratch, NonEmpty,
            "Let new files be made anywhere in the mount, and keep them here")
      ->type_name("DIR");
  AddParsed(command, "--log-file", mount.log_file, NonEmpty, "Where the daemon logs [in the cache directory]")
      ->type_name("FILE");
  AddParsed(command, "--node", mount.node, ClusterNode::Parse,
            "This is machine I, from 0, of N, and fetches only its ranks' share [as torchrun or Slurm says]")
      ->type_name("I/N")
      ->group("Many machines");
  AddParsed(command, "--metrics", mount.metrics, NonEmpty,
            "Serve Prometheus metrics on this port of loopback, or on HOST:PORT")
      ->type_name("ADDRESS");
  command
      .add_option("-o", mount.mount_options,
                  "As in fstab: these flags without their dashes, and the kernel's options")
      ->type_name("OPTIONS")
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  const char* group = "Other users";
  Ownership& ownership = mount.ownership;
  command.add_flag("--allow-other", mount.allow_other, "Let other users read the mount, as its modes allow")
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

void CommandLine::AddRefresh() {
  CLI::App& command = AddCommand(
      app_, "refresh", "Show the source's new state in a running mount; open files keep their version",
      [this] { return RunRefresh(refresh_); },
      "  feedfs refresh ~/data\n  feedfs view refresh dogs && feedfs refresh ~/dogs");
  command.add_option("MOUNTPOINT", refresh_.point, "Where it is mounted")->required()->type_name("");
  command.add_flag("--json", refresh_.json, "What has changed, as one JSON object");
  AddPlaces(command, nullptr, nullptr);
}

void CommandLine::AddRestart() {
  CLI::App& command = AddCommand(
      app_, "restart", "Replace a mount's serving process with this version of feedfs; readers only wait",
      [this] { return RunRestart(restart_); }, "  feedfs restart ~/data");
  command.add_option("MOUNTPOINT", restart_, "Where it is mounted")->required()->type_name("");
  AddPlaces(command, nullptr, nullptr);
}

void CommandLine::AddUnmount() {
  CLI::App& command = AddCommand(
      app_, "unmount", "Remove a mount, also a stale one", [this] { return RunUnmount(unmount_); },
      "  feedfs unmount ~/data");
  command.alias("umount");
  command.add_option("MOUNTPOINT", unmount_.point, "Where it is mounted")->required()->type_name("");
  command.add_flag("-l,--lazy", unmount_.lazy, "Even if it is in use; those using it can finish");
  AddPlaces(command, nullptr, nullptr);
}

void CommandLine::AddStatus() {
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

void CommandLine::AddWarm() {
  CLI::App& command = AddCommand(
      app_, "warm", "Fetch a mounted file or folder into the cache now",
      [this] { return warm_.order.empty() ? RunWarm(warm_) : RunWarmOrder(warm_); },
      "  feedfs warm ~/data/val\n  feedfs warm --order epoch.txt ~/data/train");
  command
      .add_option("PATH", warm_.paths,
                  "A file or folder in a mount. With --order, the folder that its paths are relative to [.]")
      ->type_name("")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  AddParsed(
      command, "--order", warm_.order, NonEmpty,
      "Announce the order of coming reads instead: a PATH or a PATH OFFSET LENGTH a line, or - for a pipe")
      ->type_name("FILE");
  AddEncoding(command, warm_.encoding).description("Of that list, if it is not Unicode");
  command.parse_complete_callback([this] {
    if (warm_.paths.empty() && warm_.order.empty()) throw CLI::RequiredError("PATH");
  });
  AddPlaces(command, nullptr, nullptr);
}

void CommandLine::AddCache() {
  CLI::App& cache = *app_.add_subcommand("cache", "Look into, check or empty the cache");
  cache.require_subcommand(1);
  cache.footer(
      "Examples:\n  feedfs cache ls\n  feedfs cache verify\n  feedfs cache clear s3://bucket/imagenet");
  AddPlaces(cache, &cache_.cache_dirs, nullptr);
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
  for (CLI::App* command : {&list, &verify, &clear}) AddPlaces(*command, &cache_.cache_dirs, nullptr);
}

void CommandLine::AddDoctor() {
  CLI::App& command = AddCommand(
      app_, "doctor", "Check this machine and a source, and say what to change",
      [this] { return RunDoctor(doctor_); },
      "  feedfs doctor\n  feedfs doctor s3://bucket/imagenet --profile lab");
  doctor_.dataset.source_options.retry_for = 10s;
  command.add_option("SOURCE", doctor_.dataset.sources, "Also try listing and reading these")
      ->type_name("")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  command.add_flag("--json", doctor_.json, "An array of the findings");
  AddSourceFlags(command, doctor_.dataset);
  command.get_option("--retry-for")->description("How long to wait out a fault [10s]");
  for (const char* name :
       {"--max-age", "--offline", "--max-requests", "--hedge-after", "--memory", "--buffer-size"})
    command.get_option(name)->group("");
}

}  // namespace feedfs
