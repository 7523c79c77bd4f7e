#include "fs/page_cache.h"

namespace feedfs {

void PageCache::Attach(fuse_session* session) {
  const Lock lock(session_mutex_);
  session_ = session;
}

// FUSE has no such question, but it hands back cached bytes on request, and none if they are not cached.
void PageCache::Ask(fuse_ino_t inode, uint64_t offset, std::function<void(bool held)> answer) {
  auto question = std::make_unique<std::function<void(bool)>>(std::move(answer));
  void* const cookie = question.get();
  {
    const Lock lock(mutex_);
    questions_[cookie] = std::move(question);
  }
  const Lock lock(session_mutex_);
  if (session_ == nullptr ||
      fuse_lowlevel_notify_retrieve(session_, inode, 1, static_cast<off_t>(offset), cookie) != 0)
    Answer(cookie, false);
}

void PageCache::Answer(void* cookie, bool held) {
  Lock lock(mutex_);
  const auto question = questions_.extract(cookie);
  lock.unlock();
  if (question) (*question.mapped())(held);
}

}  // namespace feedfs
