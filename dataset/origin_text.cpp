#include "dataset/origin_text.h"

#include "backends/hub/hub_location.h"
#include "backends/source.h"
#include "backends/web/url_list.h"
#include "base/text.h"

namespace feedfs {
namespace {

// False if an index page redirected, or an export was edited.
bool ShowsRoot(const std::string& name, const std::string& root) {
  // A list of URLs has no root to show.
  if (name.starts_with('@')) return true;
  std::string keys = name;
  if (const std::optional<Url> url = Url::Parse(name)) {
    keys = KeyOf(*url);
  } else if (name.starts_with("hf://")) {
    const Result<HubLocation> location = HubLocation::Parse(name.substr(sizeof("hf://") - 1));
    if (location.ok()) keys = location->path;
  } else if (IsUrl(name)) {
    keys = SplitAt(std::string_view(name).substr(name.find("://") + 3), '/').second;
  }
  const auto folder_of = [&](size_t place) { return keys.substr(0, keys.rfind('/', place) + 1); };
  return root == keys + "/" || root == folder_of(std::string::npos) || root == folder_of(keys.find('{'));
}

}  // namespace

std::string DescribeOrigin(const Origin& origin) {
  const std::string endpoint = SourceOptions().With(origin.address.settings, false).endpoint_url;
  const std::string& name = origin.address.name;
  return name + (ShowsRoot(name, origin.root) ? "" : fmt::format(" (keys under '{}')", origin.root)) +
         (endpoint.empty() ? "" : " at " + endpoint);
}

}  // namespace feedfs
