#include "daemon/control_service.h"

#include "base/text.h"
#include "daemon/metrics.h"
#include "daemon/status_report.h"

namespace feedfs {
namespace {

// It is well within what a command waits for its answer.
constexpr Duration kTimeForDigests = std::chrono::seconds(4);
constexpr Duration kProgressInterval = std::chrono::milliseconds(50);

std::string Dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

struct Place {
  std::shared_ptr<const Tree> tree;
  Entry entry;
};

Result<Place> Locate(const ControlService& mount, std::string_view path) {
  std::vector<std::string_view> names = Split(path, '/');
  std::erase(names, "");
  std::shared_ptr<const Tree> tree = Unowned(mount.tree);
  if (!names.empty() && names[0] == kViewsFolder && !tree->catalog.Resolve(kViewsFolder).ok()) {
    if (names.size() == 1) return Status(Code::kInvalid, "it holds views, and is none itself");
    FEEDFS_ASSIGN(tree, mount.views.OpenByName(std::string(names[1])));
    path.remove_prefix(names[1].end() - path.begin());
  }
  FEEDFS_ASSIGN(const Entry entry, tree->catalog.Resolve(path));
  return Place{tree, entry};
}

Json LendCatalog(const Result<Place>& place) {
  const Result<std::string> path = place.ok() ? place->tree->catalog.PathOf(place->entry) : place.status();
  if (!path.ok()) return {{"problem", path.status().message()}};
  return {{"fd", place->tree->catalog.file().get()},
          {"path", Hex(*path)},
          {"spelling", Hex(place->tree->uri)},
          {"info", Hex(catalog_format::EncodeInfo({.origins = place->tree->origins}))}};
}

void Warm(const Result<Place>& place, const ControlConnection& connection) {
  if (!place.ok()) {
    connection.Send(
        Dump(DescribeFill({.state = FillProgress::State::kFailed, .problem = place.status().message()})));
    return;
  }
  const std::shared_ptr<Fill> fill = place->tree->prefetcher.Warm(place->entry);
  for (FillProgress progress; !progress.finished();) {
    std::this_thread::sleep_for(kProgressInterval);
    progress = fill->progress();
    if (!connection.Send(Dump(DescribeFill(progress)))) return fill->Cancel();
  }
}

}  // namespace

std::string ControlService::Metrics() const { return FormatMetrics(StatusReport(*this, {})); }

void ControlService::Handle(const std::string& request, const ControlConnection& connection) const {
  if (request == "status") connection.Send(Dump(StatusReport(*this, kTimeForDigests)));
  const std::string argument = FromHex(std::string_view(request).substr(request.find(' ') + 1));
  if (request.starts_with("warm ")) Warm(Locate(*this, argument), connection);
  if (request.starts_with("catalog ")) {
    // The descriptor has to stay this catalog's until the borrower has opened it and hung up.
    const Result<Place> place = Locate(*this, argument);
    if (connection.Send(Dump(LendCatalog(place)))) connection.AwaitHangUp();
  }
  if (request.starts_with("forget ")) {
    views.NoteChange(argument);
    session.ForgetView(argument);
    connection.Send("{}");
  }
}

}  // namespace feedfs
