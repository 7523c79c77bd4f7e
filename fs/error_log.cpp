#include "fs/error_log.h"

#include <cerrno>

#include "base/coding.h"
#include "base/log.h"

namespace feedfs {
namespace {

constexpr std::string_view kErrorsKey = "errors";

}  // namespace

void ErrorLog::Resume(Handover& handover) {
  handover_ = &handover;
  const HandoverItem* const inherited = handover.Inherited(kErrorsKey);
  if (inherited == nullptr) return;
  Decoder record(inherited->bytes);
  const Lock lock(mutex_);
  summary_ = {record.Varint(), record.Varint()};
  while (!record.rest().empty()) summary_.latest.emplace_back(record.String());
}

int ErrorLog::Report(const std::string& path, const Status& failure) {
  constexpr size_t kKept = 5;
  const bool stale = failure.code() == Code::kStale;
  std::string line = fmt::format("{} on {}: {}", stale ? "ESTALE" : "EIO", path, failure.message());
  LogError(line);
  const Lock lock(mutex_);
  ++(stale ? summary_.stale : summary_.io);
  std::erase(summary_.latest, line);
  summary_.latest.push_back(std::move(line));
  if (summary_.latest.size() > kKept) summary_.latest.pop_front();
  Encoder record;
  record.Varint(summary_.io).Varint(summary_.stale);
  for (const std::string& each : summary_.latest) record.String(each);
  handover_->Put(kErrorsKey, record.bytes());
  return stale ? ESTALE : EIO;
}

ErrorLog::Summary ErrorLog::summary() const {
  const Lock lock(mutex_);
  return summary_;
}

}  // namespace feedfs
