#include "learn/image_queue.h"

#include <unistd.h>

#include "base/cores.h"
#include "base/thread.h"

namespace feedfs {

ImageQueue::ImageQueue(Tree& tree, std::vector<FileNumber> files, Prepare prepare, size_t lead)
    : tree_(tree),
      files_(std::move(files)),
      prepare_(std::move(prepare)),
      lead_(lead),
      pool_("feedfs-decode", UsableCores() + 2) {
  std::vector<FilePart> parts;
  for (const FileNumber file : files_) parts.push_back({file});
  tree_.prefetcher.Announce(0, std::move(parts));
}

ImageQueue::Item ImageQueue::Next() {
  for (; started_ < files_.size() && coming_.size() <= lead_; ++started_) {
    const auto task = std::make_shared<std::packaged_task<Item()>>(
        [this, number = files_[started_]] { return Load(number); });
    coming_.push_back(task->get_future());
    pool_.Submit([task] { (*task)(); });
  }
  Item item = coming_.front().get();
  coming_.pop_front();
  return item;
}

ImageQueue::Item ImageQueue::Load(FileNumber number) const {
  const Result<Entry> file = abandoned_ ? Stopping() : tree_.catalog.Get(number);
  if (!file.ok()) return {file.status(), file.status()};
  std::string bytes;
  // The beginning tells whether the rest is worth having.
  while (bytes.size() < file->size &&
         (bytes.empty() || (IsImage(bytes) && file->size <= kLargestImageFile))) {
    const uint64_t step = bytes.empty() && file->size > kSmallFile ? kTouchSize : kSmallFile;
    const Status status = AwaitBytes(bytes, [&](ReadCallback done) {
      tree_.reader.Read(*file, {bytes.size(), std::min(file->size, bytes.size() + step)}, ThreadId(),
                        std::move(done));
    });
    if (!status.ok())
      return {status.code() == Code::kBadArchive ? Status() : tree_.catalog.WithRemedy(status), status};
  }
  if (IsImage(bytes) && bytes.size() < file->size)
    return {{}, InvalidError("it is larger than the limit of " + FormatSize(kLargestImageFile))};
  const Result<Image> image = DecodeImage(bytes);
  return {{}, image.ok() ? prepare_(*image) : image.status()};
}

}  // namespace feedfs
