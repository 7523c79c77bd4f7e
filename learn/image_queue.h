// Reads and decodes a catalog's files on several threads, and hands them out in order. That order is
// announced, so they are fetched ahead of it.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <future>

#include "base/thread_pool.h"
#include "dataset/tree.h"
#include "learn/images/image.h"

namespace feedfs {

// For one thread.
class ImageQueue {
 public:
  // Makes what is wanted of an image, on any thread.
  using Prepare = std::function<Result<std::string>(const Image&)>;

  // Up to `lead` are prepared ahead. `tree` must outlive it.
  ImageQueue(Tree& tree, std::vector<FileNumber> files, Prepare prepare, size_t lead);
  ~ImageQueue() { abandoned_ = true; }

  struct Item {
    Status read;                   // A failure here says nothing of the file.
    Result<std::string> prepared;  // Or why it is no image.
  };
  // Once for each file. Blocks.
  Item Next();

 private:
  Item Load(FileNumber number) const;

  Tree& tree_;
  const std::vector<FileNumber> files_;
  const Prepare prepare_;
  const size_t lead_;
  size_t started_ = 0;
  std::atomic<bool> abandoned_ = false;
  std::deque<std::future<Item>> coming_;
  ThreadPool pool_;  // Last, since it waits for its tasks.
};

}  // namespace feedfs
