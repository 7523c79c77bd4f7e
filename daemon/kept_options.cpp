#include "daemon/kept_options.h"

#include <fcntl.h>
#include <unistd.h>

#include "backends/source_context.h"
#include "base/coding.h"
#include "daemon/supervisor.h"

namespace feedfs {
namespace {

constexpr std::string_view kOptionsKey = "options";
constexpr std::string_view kListKeys = "list/";
// Of all that is handed over, and of node ids. A successor takes over only from the same.
constexpr uint64_t kHandoverVersion = 1;

void EncodeStrings(const std::vector<std::string>& strings, Encoder& out) {
  out.Varint(strings.size());
  for (const std::string& each : strings) out.String(each);
}

std::vector<std::string> DecodeStrings(Decoder& in) {
  std::vector<std::string> strings;
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) strings.emplace_back(in.String());
  return strings;
}

}  // namespace

void KeepOptions(const Daemon& daemon, Handover& handover) {
  const DaemonOptions& options = daemon.options();
  const SourceOptions& sources = options.dataset.source_options;
  std::vector<std::string> caches;
  for (const CacheDirectory& cache : daemon.cache_directories()) caches.push_back(cache.root);
  std::vector<std::string> hosts = options.dataset.header_hosts;
  if (const std::string claimed = sources.context->header_hosts.claimed(); !claimed.empty())
    hosts.push_back(claimed);
  const Result<std::string> data = LocateDataDirectory(options.dataset.data_dir);

  Encoder record;
  record.Varint(kHandoverVersion);
  EncodeStrings(options.words, record);
  EncodeStrings(caches, record);
  EncodeStrings(hosts, record);
  EncodeStrings(sources.headers, record);
  record.String(options.point)
      .String(options.scratch)
      .String(daemon.log_file())
      .String(data.ok() ? *data : "");
  record.String(sources.ca_bundle).String(ResolvePath(".")).Varint(options.ends_with_supervisor ? 1 : 0);
  for (const auto& [name, uri] : sources.context->full_uris()) record.String(name).String(uri);
  handover.Put(kOptionsKey, record.bytes());
  handover.Put(kLogKey, daemon.log_file());
}

Result<DaemonOptions> InheritOptions(Handover& handover, const ParseWords& parse) {
  const HandoverItem* const item = handover.Inherited(kOptionsKey);
  Decoder record(item != nullptr ? std::string_view(item->bytes) : "");
  if (record.Varint() != kHandoverVersion)
    return InvalidError(
        "this version of feedfs cannot take over from the one that serves; unmount, and mount again");
  FEEDFS_ASSIGN(DaemonOptions options, parse(DecodeStrings(record)));
  SourceOptions& sources = options.dataset.source_options;
  options.dataset.cache_dirs = DecodeStrings(record);
  options.dataset.header_hosts = DecodeStrings(record);
  sources.headers = DecodeStrings(record);
  for (std::string* path :
       {&options.point, &options.scratch, &options.log_file, &options.dataset.data_dir, &sources.ca_bundle})
    *path = record.String();
  // A chdir into the mount would hang, since no process may be serving it.
  if (const std::string directory(record.String()); !IsWithin(directory, options.point))
    (void)!chdir(directory.c_str());
  options.ends_with_supervisor = record.Varint() != 0;
  while (!record.rest().empty()) {
    const std::string name(record.String());
    sources.context->KeepFullUri(name, std::string(record.String()));
  }
  for (auto& [number, list] : handover.TakeInherited(kListKeys))
    sources.context->held_lists[list.bytes] = std::move(list.file);
  FEEDFS_TRY(PrepareSources(options.dataset));
  return options;
}

void KeepLists(const Dataset& dataset, Handover& handover) {
  for (const Origin& origin : dataset.loaded().origins) {
    if (!origin.address.name.starts_with('@')) continue;
    const std::string path = origin.address.name.substr(1);
    if (const Result<Fd> file = OpenFile(path, O_RDONLY); file.ok())
      handover.Put(fmt::format("{}{}", kListKeys, HashTo64(path)), path, file->get());
  }
}

}  // namespace feedfs
