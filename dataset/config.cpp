#include "dataset/config.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include "backends/source_context.h"
#include "base/encoding.h"
#include "base/path.h"
#include "base/text.h"
#include "cache/cache_directory.h"
#include "views/store/view_store.h"

namespace feedfs {
namespace {

// As with curl, @FILE stands for a header a line.
Status AddHeaders(const std::string& given, std::vector<std::string>& headers) {
  if (!given.starts_with('@')) {
    headers.push_back(given);
    return {};
  }
  const std::string path = ExpandTilde(given.substr(1));
  const Result<std::string> bytes =
      path == "-" ? ReadToEnd(STDIN_FILENO, "standard input", kMiB) : ReadFile(path, kMiB);
  const Result<std::string> text = bytes.ok() ? DecodeText(*bytes) : bytes;
  if (!text.ok())
    return InvalidError("cannot read the headers ({}); check --header", text.status().message());
  for (const std::string_view line : Split(*text, '\n')) {
    if (!Trim(line).empty() && !line.starts_with('#')) headers.emplace_back(Trim(line));
  }
  return {};
}

}  // namespace

Status PrepareSources(DatasetConfig& config) {
  SourceOptions& options = config.source_options;
  for (const std::string& given : std::exchange(options.headers, {}))
    FEEDFS_TRY(AddHeaders(given, options.headers));
  for (const std::string& header : options.headers) {
    // An unquoted secret would become a SOURCE, and show in its error.
    if (const std::string line = ToLower(Trim(header)); line == "authorization:" || line == "cookie:")
      return InvalidError("the header '{}' has no value; put quotes around the whole of it", line);
  }
  if (!options.ca_bundle.empty()) options.ca_bundle = ResolvePath(ExpandTilde(options.ca_bundle));
  options.encoding = config.recipe.encoding;
  for (const std::string& host : config.header_hosts) FEEDFS_TRY(options.context->header_hosts.Name(host));
  if (const Result<std::vector<CacheDirectory>> caches = CacheDirectory::LocateAll(config.cache_dirs);
      caches.ok()) {
    options.context->spool.SetDirectory(caches->front().listings());
    for (const CacheDirectory& cache : *caches)
      options.context->own_directories.push_back({cache.listings(), "--cache-dir"});
  }
  if (const Result<std::string> data = LocateDataDirectory(config.data_dir); data.ok()) {
    for (const char* folder : {"/views", "/scores"})
      options.context->own_directories.push_back({*data + folder, "--data-dir"});
  }
  return {};
}

Result<std::vector<uint32_t>> OpenOrigins(const std::vector<Origin>& origins, const SourceOptions& options,
                                          SourceSet& sources) {
  std::vector<uint32_t> numbers;
  for (const Origin& origin : origins) {
    FEEDFS_ASSIGN(std::unique_ptr<Source> source,
                  OpenSource(origin.address.name, options.With(origin.address.settings, false)));
    numbers.push_back(sources.Add(std::move(source)));
  }
  return numbers;
}

Result<Fd> OpenScratch(const DatasetConfig& config) {
  constexpr uint64_t kAmpleRoom = 4 * kGiB;
  FEEDFS_ASSIGN(const CacheDirectory cache, CacheDirectory::Locate(config.cache_dirs));
  FEEDFS_TRY(cache.Prepare());
  if (struct statvfs disk{};
      statvfs(cache.root.c_str(), &disk) == 0 && disk.f_bavail * disk.f_frsize > kAmpleRoom) {
    if (Result<Fd> file = OpenScratchFile(cache.listings()); file.ok()) return file;
  }
  return OpenScratchFile("");
}

}  // namespace feedfs
