#include "cli/sharing.h"

#include "backends/persist.h"
#include "cli/fetching.h"

namespace feedfs {

Result<std::unique_ptr<BlobStore>> OpenSharedStore(const SnapshotArguments& arguments) {
  const SharedCacheArguments& shared = arguments.shared_cache;
  if (shared.url.empty() || arguments.source_options.offline) return std::unique_ptr<BlobStore>();
  Result<std::unique_ptr<BlobStore>> store = OpenBlobStore(
      shared.url, {.endpoint_url = shared.endpoint_url, .profile = shared.profile}, "--shared-cache-");
  if (store.ok()) return store;
  return Status(store.status().code(), "cannot use --shared-cache: " + store.status().message());
}

Result<std::unique_ptr<SharedCache>> OpenSharedCache(const SnapshotArguments& arguments, ByteSource& origin) {
  FEEDFS_ASSIGN(std::unique_ptr<BlobStore> store, OpenSharedStore(arguments));
  if (!store) return std::unique_ptr<SharedCache>();
  return std::make_unique<SharedCache>(origin, std::move(store),
                                       SharedCacheOptions{.memory = FetcherOptionsOf(arguments).memory / 8});
}

Status ProbeSharedStore(BlobStore& store, bool write) {
  constexpr Duration kPatience = std::chrono::seconds(2);
  const std::string key = "v1/probe";
  const Status read = Persist<BlobStore::Blob>({}, [&](auto done) {
                        store.Get(key, std::nullopt, kPatience, done);
                      }).status();
  if (read.code() != Code::kNotFound) FEEDFS_TRY(read);
  if (!write) return {};
  const auto put = [&] {
    return Persist<BlobStore::Outcome>(
        {}, [&](auto done) { store.Put(key, "feedfs doctor\n", true, kPatience, done); });
  };
  FEEDFS_TRY(put().status());
  FEEDFS_ASSIGN(const BlobStore::Outcome again, put());
  if (again == BlobStore::Outcome::kExists) return {};
  return {Code::kStale,
          "it does not heed If-None-Match, so machines that want the same bytes at once may each download "
          "them; upgrade it"};
}

}  // namespace feedfs
