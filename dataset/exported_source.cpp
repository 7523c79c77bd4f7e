#include "dataset/exported_source.h"

#include <fcntl.h>
#include <unistd.h>

#include "backends/blob_store.h"
#include "backends/web/web_source.h"
#include "base/log.h"
#include "dataset/origin_text.h"
#include "dataset/remote_file.h"
#include "views/store/view_export.h"

namespace feedfs {
namespace {

constexpr std::string_view kExportEnding = ".feedfs";

// The export, and the folder in it.
std::pair<std::string, std::string> SplitAtExport(const std::string& uri) {
  const size_t mark =
      uri.find(std::string(kExportEnding) + "/", IsUrl(uri) ? uri.find('/', uri.find("://") + 3) : 0);
  if (mark == std::string::npos) return {uri, ""};
  return {uri.substr(0, mark + kExportEnding.size()), uri.substr(mark + kExportEnding.size())};
}

// That of a store, as its sources spell it. Empty if `options` do not fit `name`.
std::string EndpointOf(const std::string& name, SourceOptions options) {
  options.offline = true;
  const auto store = OpenSource(name, options);
  return store.ok() ? SourceOptions().With((*store)->settings(), false).endpoint_url : "";
}

// Keeps the export's endpoints, and takes the login from this machine.
Result<std::vector<Origin>> ReachedFromHere(std::vector<Origin> origins, const std::string& place,
                                            const SourceOptions& given) {
  SourceOptions own{.ca_bundle = given.ca_bundle,
                    .requester_pays = given.requester_pays,
                    .managed_identity = given.managed_identity,
                    .offline = true,
                    .context = given.context};
  for (Origin& origin : origins) {
    const std::string endpoint = SourceOptions().With(origin.address.settings, false).endpoint_url;
    // An export in a bucket takes --profile for itself, and shares it only with origins at its own endpoint.
    const bool beside = IsS3Url(place) && EndpointOf(place, given) == endpoint;
    own.profile = beside || !IsS3Url(place) ? given.profile : "";
    const bool chosen =
        beside || (!given.endpoint_url.empty() && EndpointOf(origin.address.name, given) == endpoint);
    own.endpoint_url = chosen ? endpoint : "";
    LogInfo("it reads from " + DescribeOrigin(origin));
    if (own.ToSettings().empty()) continue;
    FEEDFS_ASSIGN(const auto store, OpenSource(origin.address.name, own.With(origin.address.settings, true)));
    origin.address = store->address();
  }
  return origins;
}

}  // namespace

bool MayBeExport(std::string_view name) {
  const std::string_view ending = ExtensionOf(name);
  return ending.empty() || ending == kExportEnding || ending == ".view" || ending == ".export";
}

Result<std::string> ReadExport(const std::string& place, const SourceOptions& options) {
  if (place == kStandardInput) return ReadToEnd(STDIN_FILENO, "standard input", kMaxExportSize);
  if (!IsUrl(place)) return ReadFile(ExpandTilde(place), kMaxExportSize);
  if (options.offline) return InvalidError("--offline allows no download; import the view first");
  return DownloadUrl(place, options, {kMaxExportSize, "reading the view", kExportMagic});
}

Result<std::optional<Input>> OpenExport(const std::string& uri, const SourceOptions& options,
                                        const DatasetConfig& config, bool listed_as_one_file) {
  const auto [place, folder] = SplitAtExport(uri);
  const std::string_view name = std::string_view(place).substr(0, place.find(kQueryMark));
  const bool named = name.ends_with(kExportEnding) && !place.starts_with('@') &&
                     (!IsUrl(place) || std::ranges::count(place, '/') > 2);
  if (listed_as_one_file ? named || !MayBeExport(name) || options.offline : !named)
    return std::optional<Input>();
  if (!IsUrl(place) && !FileBeginsWith(place, kExportMagic)) return std::optional<Input>();
  const Result<std::string> bytes = ReadExport(place, options);
  // It may be a folder, and if it is nothing, listing it will say so best. A guess must not keep a file that
  // cannot be read from mounting, but nor may a passing fault make a view look like one file.
  const Code code = bytes.status().code();
  const bool unreadable = !named && !bytes.status().transient() && code != Code::kInvalid;
  if (bytes.ok() ? !bytes->starts_with(kExportMagic) : unreadable || code == Code::kNotFound)
    return std::optional<Input>();
  FEEDFS_ASSIGN(const Fd file, OpenScratch(config));
  const Status read = bytes.ok() ? ImportView(*bytes, place, 0, file) : bytes.status();
  FEEDFS_TRY(read.Wrap("cannot read the view " + place + ": "));
  FEEDFS_ASSIGN(const std::shared_ptr<Catalog> view, Catalog::Open(file));
  const Result<Entry> top = view->Resolve(folder);
  if (!top.ok()) return top.status().WithMessage("there is nothing at " + uri + "; check the path");
  FEEDFS_ASSIGN(std::vector<Origin> origins, ReachedFromHere(view->info().origins, place, options));
  return std::optional(Input{uri, view, *top, "", std::move(origins)});
}

}  // namespace feedfs
