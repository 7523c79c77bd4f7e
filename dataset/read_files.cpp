#include "dataset/read_files.h"

#include <unistd.h>

#include <future>

#include "base/cores.h"
#include "base/progress.h"

namespace feedfs {

Status AppendRange(Tree& tree, const Entry& file, ByteRange range, std::string& bytes) {
  if (bytes.empty()) bytes.reserve(range.size());
  for (; !range.empty(); range.begin += kSmallFile) {
    const ByteRange step = range.Intersect({range.begin, range.begin + kSmallFile});
    FEEDFS_TRY(tree.catalog.WithRemedy(AwaitBytes(
        bytes, [&](ReadCallback done) { tree.reader.Read(file, step, gettid(), std::move(done)); })));
  }
  return {};
}

Result<Hash128> HashFile(Tree& tree, const Entry& file, std::string& bytes, uint64_t kept) {
  Hash128 hash;
  for (uint64_t offset = 0; offset < file.size; offset += kSmallFile) {
    const size_t before = bytes.size();
    FEEDFS_TRY(AppendRange(tree, file, {offset, std::min(file.size, offset + kSmallFile)}, bytes));
    hash = HashTo128(std::string_view(bytes).substr(before), hash.high ^ hash.low);
    if (file.size > kept) bytes.clear();
  }
  return hash;
}

Status ForEachAnnounced(Tree& tree, std::span<const EntryId> files, uint64_t most, const char* label,
                        const FileWork& work) {
  std::vector<FilePart> parts;
  uint64_t total = 0;
  for (const EntryId id : files) {
    FEEDFS_ASSIGN(const Entry file, tree.catalog.Get(id));
    total += std::min(file.size, most);
    if (file.size > 0 && !file.is_inline) parts.push_back(FilePart::Of(id, {0, file.size > most ? most : 0}));
  }
  tree.prefetcher.Announce(0, std::move(parts));

  std::atomic<size_t> next = 0;
  std::atomic<uint64_t> done = 0;
  const auto run = [&]() -> Status {
    for (size_t index = 0; (index = next++) < files.size();) {
      const Result<Entry> file = tree.catalog.Get(files[index]);
      if (Status status = file.ok() ? work(index, *file) : file.status(); !status.ok()) {
        next = files.size();
        return status;
      }
      done += std::min(file->size, most);
    }
    return {};
  };
  std::vector<std::future<Status>> workers;
  while (workers.size() < std::min(files.size(), UsableCores() + 2))
    workers.push_back(std::async(std::launch::async, run));
  Progress progress(label);
  Status first;
  for (std::future<Status>& worker : workers) {
    while (worker.wait_for(100ms) != std::future_status::ready) progress.Bytes(done, total);
    if (const Status status = worker.get(); first.ok()) first = status;
  }
  return first;
}

}  // namespace feedfs
