#include "dataset/remote_file.h"

#include <algorithm>

#include "archives/member_reader.h"
#include "backends/blob_store.h"
#include "backends/net/retry.h"
#include "backends/net/url.h"
#include "backends/web/web_upload.h"
#include "base/progress.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr uint64_t kFirstLook = 16 * kKiB;
constexpr uint64_t kDownloadStep = 64 * kMiB;
constexpr Duration kTransferTimeout = 10min;

Status TooLarge(const Wanted& wanted) {
  return InvalidError("it is larger than the limit of " + FormatSize(wanted.limit));
}

Result<std::string> ReadBlob(BlobStore& store, ByteRange range, Duration retry_for) {
  FEEDFS_ASSIGN(BlobStore::Blob blob, RetryRequest<BlobStore::Blob>(retry_for, [&](const auto& done) {
                  store.Get("", range, kTransferTimeout, done);
                }));
  return std::move(blob.bytes);
}

}  // namespace

Result<std::string> Download(Source& source, Duration retry_for, const Wanted& wanted) {
  ObjectList listing(1);
  const std::vector<ListedObject>& found = listing.objects;
  const Result<std::string> root = source.List(listing);
  const auto is_named = [&](const std::string& path) {
    return source.name().ends_with("/" + path) ||
           DecodePath(SplitAt(source.name(), '#').first).ends_with("/" + path);
  };
  if (found.size() > 1 || (root.ok() && (found.empty() || !is_named(found[0].path)))) {
    return Status(Code::kInvalid, "it is a folder; name the file in it", EISDIR);
  }
  FEEDFS_TRY(root.status());
  const ObjectRef object{*root + found[0].path, found[0].version, found[0].size};
  Progress progress(wanted.label);
  Fetcher fetcher(source, {}, {.retry_for = retry_for});
  fetcher.Start();
  MemberReader reader(fetcher);
  std::string bytes;
  while (bytes.size() < object.size && (bytes.empty() || bytes.starts_with(wanted.magic))) {
    const uint64_t step = bytes.empty() && !wanted.magic.empty() ? kFirstLook : kDownloadStep;
    if (step == kDownloadStep && object.size > wanted.limit) return TooLarge(wanted);
    FEEDFS_ASSIGN(
        const std::string more,
        reader.Read(Location::Of(object), {bytes.size(), std::min(object.size, bytes.size() + step)}));
    bytes += more;
    progress.Bytes(bytes.size(), object.size);
  }
  return bytes;
}

Result<std::string> DownloadUrl(const std::string& url, const SourceOptions& options, const Wanted& wanted) {
  if (!IsS3Url(url)) {
    FEEDFS_ASSIGN(const auto source, OpenSource(url, options));
    return Download(*source, options.retry_for, wanted);
  }
  FEEDFS_ASSIGN(const auto store, OpenBlobStore(url, options));
  std::string bytes;
  for (uint64_t step = kFirstLook;; step = kDownloadStep) {
    FEEDFS_ASSIGN(const std::string more,
                  ReadBlob(*store, {bytes.size(), bytes.size() + step}, options.retry_for));
    bytes += more;
    if (bytes.size() > wanted.limit) return TooLarge(wanted);
    if (more.size() < step || !bytes.starts_with(wanted.magic)) return bytes;
  }
}

Status Upload(const std::string& url, const SourceOptions& options, const std::string& bytes,
              std::string_view magic, bool force) {
  Status taken(Code::kInvalid, "something else is there; choose another name, or give --force");
  if (const std::optional<Url> web = Url::Parse(url)) {
    FEEDFS_ASSIGN(const bool written, RetryRequest<bool>(options.retry_for, [&](const auto& done) {
                    done(PutToWeb(*web, options, bytes, !force, kTransferTimeout));
                  }));
    return written ? Status() : taken;
  }
  if (!IsS3Url(url))
    return InvalidError(
        "only s3:// and http(s):// can be written; give a signed URL, or copy a local file there");
  if (url.ends_with('/') || std::ranges::count(url, '/') < 3)
    return InvalidError("it is a folder; add the file's name");
  FEEDFS_ASSIGN(const auto store, OpenBlobStore(url, options));
  const Result<std::string> there =
      force ? std::string(magic) : ReadBlob(*store, {0, magic.size()}, options.retry_for);
  if (there.status().code() != Code::kNotFound) FEEDFS_TRY(there.status());
  if (there.ok() && *there != magic) return taken;
  return RetryRequest<BlobStore::Outcome>(
             options.retry_for,
             [&](const auto& done) { store->Put("", bytes, false, kTransferTimeout, done); })
      .status();
}

}  // namespace feedfs
