#include "backends/hub/hub_location.h"

#include <algorithm>
#include <cctype>

#include "backends/net/url.h"
#include "base/text.h"

namespace feedfs {
namespace {

std::string_view TakeSegment(std::string_view& text) {
  const auto [first, rest] = SplitAt(text, '/');
  text = rest;
  return first;
}

bool IsName(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  };
  return !name.empty() && name.front() != '.' && std::ranges::all_of(name, allowed);
}

}  // namespace

Result<HubLocation> HubLocation::Parse(std::string_view text) {
  HubLocation location;
  std::string_view segment = TakeSegment(text);
  if (segment == "datasets" || segment == "spaces" || segment == "models" || segment == "buckets") {
    location.kind = segment;
    segment = TakeSegment(text);
  }
  // The oldest repositories have no owner.
  std::string_view owner;
  if (!Has(segment, '@') && !text.empty()) owner = std::exchange(segment, TakeSegment(text));
  const auto [name, revision] = SplitAt(segment, '@');
  if (!IsName(name) || !(owner.empty() || IsName(owner)) || segment.ends_with('@')) {
    return InvalidError(
        "that is no Hub repository; write hf://datasets/OWNER/NAME[@REVISION]/PATH, or "
        "hf://OWNER/NAME for a model");
  }
  if (location.is_bucket() && (owner.empty() || !revision.empty()))
    return InvalidError("a bucket has an owner and no revisions; write hf://buckets/OWNER/NAME/PATH");
  location.repository = fmt::format("{}{}{}", owner, owner.empty() ? "" : "/", name);
  if (!revision.empty()) location.revision = DecodePath(revision);
  if (revision == "~parquet") location.revision = "refs/convert/parquet";
  if (revision == "refs" && (text.starts_with("pr/") || text.starts_with("convert/"))) {
    for (int i = 0; i < 2; ++i) location.revision.append("/").append(TakeSegment(text));
  }
  while (text.ends_with('/')) text.remove_suffix(1);
  location.path = text;
  return location;
}

Result<HubLocation> HubLocation::FromPage(std::string_view path) {
  TakeSegment(path);
  std::string uri;
  const int names =
      path.starts_with("datasets/") || path.starts_with("spaces/") || path.starts_with("buckets/") ? 3 : 2;
  const auto shows_files = [&] {
    const std::string_view page = SplitAt(path, '/').first;
    return page == "tree" || page == "blob" || page == "resolve" || page == "raw";
  };
  for (int i = 0; i < names && !path.empty() && !(i == names - 1 && shows_files()); ++i)
    uri.append(i == 0 ? "" : "/").append(TakeSegment(path));
  // Any other page, such as the viewer, stands for the whole repository.
  if (!shows_files()) return Parse(uri);
  TakeSegment(path);
  if (uri.starts_with("buckets/")) return Parse(fmt::format("{}/{}", uri, DecodePath(path)));
  const std::string revision(TakeSegment(path));
  return Parse(fmt::format("{}@{}/{}", uri, FirstOf({revision, "main"}), DecodePath(path)));
}

std::string HubLocation::ToString() const {
  const bool plain = revision == "main" && (path.empty() || Has(repository, '/'));
  return "hf://" + WebPath() + (plain ? "" : "@" + EncodeQueryValue(revision)) + (path.empty() ? "" : "/") +
         path;
}

}  // namespace feedfs
