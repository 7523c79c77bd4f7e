#include "tests/support/support.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <future>

namespace feedfs::test {

std::string Random::Bytes(size_t size) {
  std::string bytes(RoundUp(size, 8), '\0');
  for (size_t at = 0; at < size; at += 8) {
    const uint64_t word = engine_();
    std::memcpy(&bytes[at], &word, 8);
  }
  bytes.resize(size);
  return bytes;
}

ByteRange Random::RangeIn(uint64_t size, uint64_t longest) {
  const uint64_t begin = Below(size);
  return {begin, std::min(size, begin + 1 + Below(longest))};
}

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "feedfs-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot create " + path_);
  path_ = ResolvePath(path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void WriteFile(const std::string& path, std::string_view bytes) {
  std::filesystem::create_directories(std::filesystem::path(path).parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
}

void FlipByte(const std::string& path, uint64_t offset) {
  std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out);
  const int byte = file.seekg(static_cast<std::streamoff>(offset)).get();
  file.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(byte ^ 0x10));
}

std::vector<std::string> FilesBelow(const std::string& directory, std::string_view suffix) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    if (entry.is_regular_file() && entry.path().string().ends_with(suffix)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

bool Eventually(const std::function<bool()>& condition) {
  const TimePoint deadline = Clock::now() + std::chrono::seconds(60);
  while (!condition()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

Status CollectingSink::Add(std::span<const ListedObject> more) {
  objects.insert(objects.end(), more.begin(), more.end());
  return {};
}

void CollectingSink::Restart() {
  objects.clear();
  ++restarts;
}

std::vector<std::string> CollectingSink::SortedPaths() const {
  std::vector<std::string> paths;
  paths.reserve(objects.size());
  for (const ListedObject& object : objects) paths.push_back(object.path);
  std::ranges::sort(paths);
  return paths;
}

ObjectRef MemorySource::Put(const std::string& key, std::string bytes) {
  const std::lock_guard lock(mutex_);
  const Object& object =
      objects_[key] = {std::make_shared<std::string>(std::move(bytes)), std::to_string(++versions_)};
  return {key, object.version, object.bytes->size()};
}

void MemorySource::SetFaults(std::function<std::optional<Fault>(const Call&)> faults) {
  const std::lock_guard lock(mutex_);
  faults_ = std::move(faults);
}

void MemorySource::Hold(bool hold) {
  const std::lock_guard lock(mutex_);
  held_ = hold;
  released_.notify_all();
}

std::vector<MemorySource::Call> MemorySource::calls() const {
  const std::lock_guard lock(mutex_);
  return calls_;
}

Result<std::string> MemorySource::List(ListSink& sink) {
  ++listings;
  size_t count = 0;
  for (const auto& [key, object] : objects_) {
    if (++count > objects_.size() / 2) FEEDFS_TRY(list_failure);
    const ListedObject listed{key, object.version, object.bytes->size()};
    FEEDFS_TRY(sink.Add({&listed, 1}));
  }
  return std::string();
}

void MemorySource::Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) {
  const std::lock_guard lock(mutex_);
  calls_.push_back({object.key, range});
  const Object current = objects_[object.key];
  std::optional<Fault> fault = faults_ ? faults_(calls_.back()) : std::nullopt;
  if (current.version != object.version) fault = {{Code::kStale, "changed"}};
  pool_.Submit([this, current, range, fault, sink = std::move(sink)] {
    std::unique_lock waiting(mutex_);
    released_.wait(waiting, [&] { return !held_; });
    waiting.unlock();
    const uint64_t end = fault ? std::min(range.end - 1, range.begin + fault->after_bytes) : range.end;
    constexpr uint64_t kStep = 100'000;  // Out of step with pieces and chunks.
    for (uint64_t at = range.begin; at < end; at += kStep) {
      bytes_sent_ += std::min(kStep, end - at);
      sink->OnData(std::string_view(*current.bytes).substr(at, std::min(kStep, end - at)));
    }
    sink->OnDone(fault ? fault->status : Status());
  });
}

void MemorySource::Stop() {
  Hold(false);
  pool_.Drain();
}

struct Answer::State {
  std::promise<Result<std::string>> promise;
};

ReadCallback Answer::callback() {
  state_ = std::make_shared<State>();
  return [state = state_](const Status& status, std::span<const std::string_view> parts) {
    std::string bytes;
    for (const std::string_view part : parts) bytes += part;
    state->promise.set_value(status.ok() ? Result<std::string>(std::move(bytes)) : status);
  };
}

Result<std::string> Answer::Wait() { return state_->promise.get_future().get(); }

Result<std::string> ReadThrough(Fetcher& fetcher, const ObjectRef& object, ByteRange range) {
  Answer answer;
  fetcher.Read(object, range, range, answer.callback());
  return answer.Wait();
}

std::unique_ptr<DiskCache> OpenCache(const std::string& directory, uint64_t limit, uint64_t dataset) {
  return Must(DiskCache::Open({directory, CacheOwner{dataset, "dataset " + std::to_string(dataset)}, limit}));
}

}  // namespace feedfs::test
