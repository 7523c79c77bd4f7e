#include "backends/local/local_source.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>

#include "backends/net/range_reader.h"
#include "base/cores.h"
#include "base/file.h"
#include "base/thread_pool.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr uint64_t kStepSize = 256 * kKiB;

// A network filesystem's failures may pass, so they are retried as a store's are.
Status ReadFailure(int error) {
  if (error == ENOENT || error == ENOTDIR) return Changed("the file is gone");
  const Status status = ErrnoStatus(error, "cannot read it");
  return status.code() == Code::kDenied ? status : UnavailableError(status.message());
}

Status CheckVersion(const Fd& file, const ObjectRef& object) {
  struct stat info {};
  if (fstat(file.get(), &info) != 0) return ReadFailure(errno);
  const bool same = S_ISREG(info.st_mode) && static_cast<uint64_t>(info.st_size) == object.size &&
                    LocalVersion(info) == object.version;
  return same ? Status() : Changed("its size or times differ");
}

class LocalSource : public Source {
 public:
  LocalSource(std::string path, std::vector<OwnDirectory> own)
      : path_(std::move(path)), own_(std::move(own)) {}

  const std::string& name() const override { return path_; }
  const std::string& store() const override { return store_; }
  bool IsOfThisMachine(const ObjectRef&) override {
    std::call_once(asked_, [this] { on_network_ = IsOnNetwork(path_); });
    return !on_network_;
  }
  Result<std::string> List(ListSink& sink) override { return WalkLocalPath(path_, own_, sink); }

  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) override {
    readers_.Post(
        [this, object, range, sink = std::move(sink)] { sink->OnDone(Copy(object, range, *sink)); });
  }

  void Stop() override {
    stopping_ = true;
    readers_.Drain();
  }

 private:
  Status Copy(const ObjectRef& object, ByteRange range, ReadSink& sink) const {
    if (stopping_) return Stopping();
    // Not blocking, in case a pipe has taken the file's name.
    const Fd file(open(object.key.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file.valid()) return ReadFailure(errno);
    std::string buffer;
    for (; !range.empty(); range.begin += buffer.size()) {
      buffer.resize(std::min(range.size(), kStepSize));
      const Status read = ReadAt(file, range.begin, buffer);
      // A write moves the file's times before its bytes, so a check after reading covers what was read.
      FEEDFS_TRY(CheckVersion(file, object));
      if (!read.ok()) return UnavailableError(read.message());
      sink.OnData(buffer);
    }
    return {};
  }

  const std::string path_;
  const std::vector<OwnDirectory> own_;
  const std::string store_ = "local";
  std::once_flag asked_;
  bool on_network_ = false;
  std::atomic<bool> stopping_ = false;
  ThreadPool readers_{"feedfs-read", std::max<size_t>(64, 8 * UsableCores())};
};

}  // namespace

std::unique_ptr<Source> NewLocalSource(const std::string& path, std::vector<OwnDirectory> own) {
  return std::make_unique<LocalSource>(ResolvePath(path), std::move(own));
}

}  // namespace feedfs
