#include "backends/web/whole_reads.h"

#include "backends/net/range_reader.h"
#include "backends/web/web_version.h"
#include "base/text.h"

namespace feedfs {
namespace {

// A download that nobody has read from for so long is ended, once it is so far past twice what was asked for.
// Starting again then costs at most as much as all that came before.
constexpr Duration kIdleTime = 5s;
constexpr uint64_t kIdleLead = 64 * kMiB;

}  // namespace

std::string SpoolId(const ObjectRef& object) {
  return fmt::format("{}\n{}\n{}", object.size, object.version, object.key);
}

class WholeReads::Receiver : public ReplyHandler {
 public:
  Receiver(WholeReads& reads, std::shared_ptr<Download> download)
      : reads_(reads), download_(std::move(download)) {}

  Status OnHead(const HttpHead& head) override {
    FEEDFS_TRY(CheckWebVersion(head, object().version));
    const bool fits = ParseUnsigned(head.Find("content-length").value_or("")) == object().size;
    if (head.status == 200 && (fits || IsHashed(object().version))) return {};
    return UnavailableError("the server sent another size than it listed");
  }

  Status OnBody(std::string_view bytes) override {
    if (received_ + bytes.size() > object().size) return Changed("it is longer now");
    FEEDFS_TRY(download_->copy->Extend(received_, bytes));
    received_ += bytes.size();
    return IsHashed(object().version) || reads_.OnProgress(*download_)
               ? Status()
               : UnavailableError("the download was paused");
  }

  void OnDone(Status status) override {
    if (status.code() == Code::kNotFound) status = Changed(SplitAt(status.message(), ':').first);
    reads_.pool_.Post([&reads = reads_, download = download_, status] { reads.Finish(*download, status); });
  }

  bool is_urgent() const override { return true; }

 private:
  const ObjectRef& object() const { return download_->object; }

  WholeReads& reads_;
  const std::shared_ptr<Download> download_;
  uint64_t received_ = 0;
};

void WholeReads::Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink,
                      const Sender& send) {
  const std::string id = SpoolId(object);
  Lock lock(mutex_);
  std::shared_ptr<Spool::Copy> copy = spool_.Find(id);
  const bool servable = copy && copy->size() >= range.end;
  const bool starts = !servable && !downloads_.contains(id);
  if (starts) {
    if (!copy) copy = std::make_shared<Spool::Copy>(spool_);
    if (!IsHashed(object.version)) spool_.Keep(id, copy);
    downloads_[id] = std::make_shared<Download>(Download{object, copy});
  }
  const std::shared_ptr<Download> download = downloads_.contains(id) ? downloads_[id] : nullptr;
  if (download) {
    download->furthest = std::max(download->furthest, range.end);
    download->asked_at = Clock::now();
  }
  if (servable) return Serve(object, std::move(copy), {range, std::move(sink)});
  download->waiters.push_back({range, std::move(sink)});
  lock.unlock();
  if (starts) send(std::make_unique<Receiver>(*this, download));
}

void WholeReads::Serve(const ObjectRef& object, std::shared_ptr<Spool::Copy> copy, Waiter waiter) {
  pool_.Post([this, object, copy = std::move(copy), waiter = std::move(waiter)] {
    std::string buffer;
    Status status;
    for (ByteRange left = waiter.range; !left.empty() && status.ok(); left.begin += buffer.size()) {
      buffer.resize(std::min(left.size(), kMiB));
      status = copy->Read(left.begin, buffer);
      if (status.ok()) waiter.sink->OnData(buffer);
    }
    // By now the cache has it, if it has room. One with a hash may never be sent alike again.
    const bool spent = copy->CountServed(waiter.range.size()) >= object.size && !IsHashed(object.version);
    if (spent || !status.ok()) spool_.Drop(SpoolId(object));
    waiter.sink->OnDone(status.ok() ? status : UnavailableError(status.message()));
  });
}

bool WholeReads::OnProgress(Download& download) {
  const Lock lock(mutex_);
  const uint64_t size = download.copy->size();
  std::erase_if(download.waiters, [&](const Waiter& waiter) {
    if (waiter.range.end <= size) Serve(download.object, download.copy, waiter);
    return waiter.range.end <= size;
  });
  return size < 2 * download.furthest + kIdleLead || Clock::now() < download.asked_at + kIdleTime;
}

void WholeReads::Finish(Download& download, Status status) {
  const ObjectRef& object = download.object;
  if (status.ok() && IsHashed(object.version)) {
    const Result<std::string> hash = download.copy->Fingerprint();
    status = hash.status();
    if (hash.ok() && (download.copy->size() != object.size || !object.version.ends_with(*hash)))
      status = Changed("its bytes differ");
    if (status.ok()) spool_.Keep(SpoolId(object), download.copy);
  }
  if (status.code() == Code::kNoSpace) spool_.Drop(SpoolId(object));
  Lock lock(mutex_);
  downloads_.erase(SpoolId(object));
  const std::vector<Waiter> waiters = std::move(download.waiters);
  lock.unlock();
  for (const Waiter& waiter : waiters)
    status.ok() ? Serve(object, download.copy, waiter) : waiter.sink->OnDone(status);
}

}  // namespace feedfs
