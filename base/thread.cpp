#include "base/thread.h"

#include <pthread.h>

#include <csignal>
#include <memory>
#include <system_error>
#include <utility>

namespace feedfs {

std::thread StartThread(const char* name, std::function<void()> body) {
  sigset_t blocked;
  sigset_t before;
  sigemptyset(&blocked);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM, SIGQUIT, SIGPIPE}) sigaddset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  const auto restore = [](const sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<sigset_t, decltype(restore)> even_if_it_throws(&before, restore);
  try {
    return std::thread([name, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      body();
    });
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), kNoThread);
  }
}

}  // namespace feedfs
