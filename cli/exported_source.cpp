#include "cli/exported_source.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "backends/blob_store.h"
#include "backends/http_source.h"
#include "backends/url.h"
#include "base/log.h"
#include "cli/fetching.h"
#include "cli/origin_text.h"
#include "cli/remote_file.h"
#include "views/view_export.h"

namespace feedfs {
namespace {

constexpr std::string_view kExportEnding = ".feedfs";

// The export, and the folder in it.
std::pair<std::string, std::string> SplitAtExport(const std::string& spelling) {
  const size_t mark = spelling.find(std::string(kExportEnding) + "/",
                                    IsUrl(spelling) ? spelling.find('/', spelling.find("://") + 3) : 0);
  if (mark == std::string::npos) return {spelling, ""};
  return {spelling.substr(0, mark + kExportEnding.size()), spelling.substr(mark + kExportEnding.size())};
}

// A token for the export's host is not to reach the hosts that the export names.
Status CheckHeaders(const std::string& place, const Origin& origin, const SourceOptions& given) {
  const std::optional<Url> home = Url::Parse(place);
  const std::optional<Url> other = Url::Parse(origin.address.name);
  if (given.headers.empty() || !home ||
      (other ? other->origin() == home->origin() : !origin.address.name.starts_with('@')))
    return {};
  return {Code::kInvalid, fmt::format("the view reads from {}, which would be sent --header too; import the "
                                      "view with that flag, and mount view://NAME",
                                      origin.address.name)};
}

// An export in a bucket takes --profile for itself, and shares it only with origins at its own endpoint.
bool IsProfileFor(const Origin& origin, const std::string& place, SourceOptions given) {
  if (!IsS3Url(place)) return true;
  given.offline = true;
  const auto bucket = OpenSource(place, given);
  return bucket.ok() && SourceOptions().With((*bucket)->settings(), false).endpoint_url ==
                            SourceOptions().With(origin.address.settings, false).endpoint_url;
}

// Its endpoints are its own. Who signs in there is this machine's matter.
Result<std::vector<Origin>> ReachedFromHere(std::vector<Origin> origins, const std::string& place,
                                            const SourceOptions& given) {
  SourceOptions own{.ca_bundle = given.ca_bundle,
                    .requester_pays = given.requester_pays,
                    .managed_identity = given.managed_identity,
                    .offline = true,
                    .context = given.context};
  for (Origin& origin : origins) {
    FEEDFS_TRY(CheckHeaders(place, origin, given));
    own.profile = !given.profile.empty() && IsProfileFor(origin, place, given) ? given.profile : "";
    LogInfo("it reads from " + DescribeOrigin(origin));
    if (own.ToSettings().empty()) continue;
    FEEDFS_ASSIGN(const auto store, OpenSource(origin.address.name, own.With(origin.address.settings, true)));
    origin.address = store->address();
  }
  return origins;
}

}  // namespace

bool MayBeExport(std::string_view name) {
  const std::string_view ending = name.substr(WithoutExtension(name).size());
  return ending.empty() || ending == kExportEnding || ending == ".view" || ending == ".export";
}

bool BeginsAsExport(const std::string& path) {
  std::string beginning(kExportMagic.size(), '\0');
  const Result<Fd> file = OpenFile(path, O_RDONLY | O_NONBLOCK);
  return file.ok() && ReadAt(*file, 0, beginning).ok() && beginning == kExportMagic;
}

Result<std::string> ReadExport(const std::string& place, const SourceOptions& options) {
  if (place == kStandardInput) return ReadToEnd(STDIN_FILENO, "standard input", kMaxExportSize);
  if (!IsUrl(place)) return ReadFile(ExpandTilde(place), kMaxExportSize);
  if (options.offline) return Status(Code::kInvalid, "--offline allows no download; import the view first");
  return DownloadUrl(place, options, {kMaxExportSize, "reading the view", kExportMagic});
}

Result<std::optional<Input>> OpenExport(const std::string& spelling, const SourceOptions& options,
                                        const SnapshotArguments& arguments, bool listed_as_one_file) {
  const auto [place, folder] = SplitAtExport(spelling);
  const std::string_view name = std::string_view(place).substr(0, place.find(kQueryMark));
  const bool named = name.ends_with(kExportEnding) && !place.starts_with('@') &&
                     (!IsUrl(place) || std::ranges::count(place, '/') > 2);
  if (listed_as_one_file ? named || !MayBeExport(name) || options.offline : !named)
    return std::optional<Input>();
  if (!IsUrl(place) && !BeginsAsExport(place)) return std::optional<Input>();
  const Result<std::string> bytes = ReadExport(place, options);
  // It may be a folder, and if it is nothing, listing it will say so best. A guess must not keep a file that
  // cannot be read from mounting, but nor may a passing fault make a view look like one file.
  const Code code = bytes.status().code();
  const bool unreadable = !named && !bytes.status().transient() && code != Code::kInvalid;
  if (bytes.ok() ? !bytes->starts_with(kExportMagic) : unreadable || code == Code::kNotFound)
    return std::optional<Input>();
  FEEDFS_ASSIGN(const Fd file, OpenScratch(arguments));
  if (const Status read = bytes.ok() ? ImportView(*bytes, place, 0, file) : bytes.status(); !read.ok())
    return Status(read.code(), fmt::format("cannot read the view {}: {}", place, read.message()));
  FEEDFS_ASSIGN(const std::shared_ptr<Catalog> view, Catalog::Open(file));
  const Result<Entry> top = view->Resolve(folder);
  if (!top.ok())
    return Status(top.status().code(), fmt::format("there is nothing at {}; check the path", spelling));
  FEEDFS_ASSIGN(std::vector<Origin> origins, ReachedFromHere(view->info().origins, place, options));
  return std::optional(Input{spelling, view, *top, "", std::move(origins)});
}

}  // namespace feedfs
