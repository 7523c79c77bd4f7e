#include "daemon/control_service.h"

#include "base/text.h"
#include "daemon/status_report.h"

namespace feedfs {
namespace {

// It is well within what a command waits for its answer.
constexpr Duration kTimeForDigests = 4s;
constexpr Duration kProgressInterval = 50ms;

Json LendCatalog(const Result<Dataset::Place>& place) {
  const Result<std::string> path = place.ok() ? place->tree->catalog.PathOf(place->entry) : place.status();
  if (!path.ok()) return {{"problem", path.status().message()}};
  return {{"path", Hex(*path)},
          {"uri", Hex(place->tree->loaded.uri)},
          {"info", Hex(catalog_format::EncodeInfo({.origins = place->tree->loaded.origins}))}};
}

void Warm(const Result<Dataset::Place>& place, const ControlConnection& connection) {
  if (!place.ok()) {
    connection.Send(
        DumpJson(DescribeFill({.state = FillProgress::State::kFailed, .problem = place.status().message()})));
    return;
  }
  const std::shared_ptr<Fill> fill = place->tree->prefetcher.Warm(place->entry);
  for (FillProgress progress; !progress.finished();) {
    std::this_thread::sleep_for(kProgressInterval);
    progress = fill->progress();
    if (!connection.Send(DumpJson(DescribeFill(progress)))) return fill->Cancel();
  }
}

}  // namespace

void HandleControlRequest(const Daemon& daemon, const std::string& request,
                          const ControlConnection& connection) {
  if (request == "status") connection.Send(DumpJson(StatusReport(daemon, kTimeForDigests)));
  const std::string argument = FromHex(std::string_view(request).substr(request.find(' ') + 1));
  if (request.starts_with("warm ")) Warm(daemon.dataset().Resolve(argument), connection);
  if (request.starts_with("catalog ")) {
    const Result<Dataset::Place> place = daemon.dataset().Resolve(argument);
    connection.Send(DumpJson(LendCatalog(place)), place.ok() ? place->tree->catalog.file().get() : -1);
  }
  if (request.starts_with("forget ")) {
    daemon.dataset().views().NoteChange(argument);
    daemon.session().ForgetView(argument);
    connection.Send("{}");
  }
}

}  // namespace feedfs
