#include "dataset/sharing.h"

#include <sys/utsname.h>

#include "backends/net/retry.h"
#include "backends/s3/aws_profile.h"
#include "base/process.h"

namespace feedfs {
namespace {

// A profile that is named for it comes before AWS_ENDPOINT_URL, which is likely the source's.
SourceOptions SharedStoreOptions(const SharedCacheConfig& shared) {
  SourceOptions options{.endpoint_url = shared.endpoint_url, .profile = shared.profile};
  if (!options.endpoint_url.empty() || shared.profile.empty()) return options;
  if (Result<AwsProfiles> profiles = AwsFiles().Read(shared.profile); profiles.ok())
    options.endpoint_url = EndpointInProfile(*profiles, shared.profile, "s3");
  return options;
}

Status CheckApart(const SharedCacheConfig& shared, const SourceSet& sources) {
  SourceOptions options = SharedStoreOptions(shared);
  options.offline = true;
  FEEDFS_ASSIGN(const auto place, OpenSource(shared.url, options));
  for (uint32_t number = 0; number < sources.size(); ++number) {
    const Source& source = sources[number];
    if (source.store() == place->store() && IsWithin(place->name() + "/v1", source.name())) {
      return InvalidError(
          "--shared-cache {} lies within the source {}, which would then show its entries; "
          "choose another bucket or prefix",
          place->name(), source.name());
    }
  }
  return {};
}

// Containers have names of their own.
std::string ThisMachine() {
  utsname names{};
  uname(&names);
  return names.nodename + BootId();
}

}  // namespace

Result<std::unique_ptr<BlobStore>> OpenSharedStore(const DatasetConfig& config) {
  const SharedCacheConfig& shared = config.shared_cache;
  if (shared.url.empty() || config.source_options.offline) return std::unique_ptr<BlobStore>();
  return OpenBlobStore(shared.url, SharedStoreOptions(shared), "--shared-cache-")
      .Wrap("cannot use --shared-cache: ");
}

Status AddSharedCache(const DatasetConfig& config, SourceSet& origin, FetcherConfig& limits, DataPath& path) {
  FEEDFS_ASSIGN(std::unique_ptr<BlobStore> store, OpenSharedStore(config));
  if (!store) return {};
  FEEDFS_TRY(CheckApart(config.shared_cache, origin));
  path.pack_builder = std::make_unique<PackBuilder>(
      origin, SchedulerOptions{limits.max_requests, limits.memory / 2, limits.retry_for, limits.hedge_after});
  path.shared_cache = std::make_unique<SharedCache>(
      *path.pack_builder, std::move(store),
      SharedCacheOptions{.memory = limits.memory / 4, .machine = ThisMachine()});
  path.pack_reader = std::make_unique<PackReader>(
      *path.shared_cache, *path.pack_builder, limits.memory / 2,
      [&path](const ObjectRef& object, std::string_view bytes) { path.fetcher->Offer(object, bytes); });
  path.pack_builder->Start();
  path.shared_cache->Start();
  limits.largest_request = SharedEntry::kBlockSize;
  limits.packs = true;
  return {};
}

Status ProbeSharedStore(BlobStore& store, bool write) {
  constexpr Duration kProbeTimeout = 2s;
  const std::string key = "v1/probe";
  const Status read = RetryRequest<BlobStore::Blob>({}, [&](const auto& done) {
                        store.Get(key, std::nullopt, kProbeTimeout, done);
                      }).status();
  if (read.code() != Code::kNotFound) FEEDFS_TRY(read);
  if (!write) return {};
  const auto put = [&] {
    return RetryRequest<BlobStore::Outcome>(
        {}, [&](const auto& done) { store.Put(key, "feedfs doctor\n", true, kProbeTimeout, done); });
  };
  FEEDFS_TRY(put().status());
  FEEDFS_ASSIGN(const BlobStore::Outcome again, put());
  if (again == BlobStore::Outcome::kExists) return {};
  return StaleError(
      "it does not heed If-None-Match, so machines that want the same bytes at once may each download "
      "them; upgrade it");
}

}  // namespace feedfs
