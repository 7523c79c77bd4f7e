// The user's token for the Hugging Face Hub. One from a browser's login expires, and the Hub then refuses it
// even for what is public. So a token that is refused is set aside, read again from its file, and renewed by
// `hf`.
#pragma once

#include <stop_token>

#include "backends/net/transport.h"

namespace feedfs {

// Thread-safe. No call blocks for the network.
class HubToken {
 public:
  // There is never any unless `is_wanted`.
  static Result<std::shared_ptr<HubToken>> Find(bool is_wanted);
  ~HubToken() { stop_.request_stop(); }

  // Empty if the next request is to go without.
  std::string Get();
  // The Hub has answered 401 to a request with `sent`, for `cause`. Returns whether another may do better.
  bool NoteRefusal(const std::string& sent, const std::string& cause);

  bool exists() const;
  const std::string& origin() const { return origin_; }
  // Why it is set aside, or empty.
  std::string refusal() const;

 private:
  void Reread() REQUIRES(mutex_);
  void StartRenewal() REQUIRES(mutex_);

  std::string origin_;
  std::string file_;  // Empty if it is from a variable.
  std::stop_source stop_;
  mutable Mutex mutex_;
  std::string token_ GUARDED_BY(mutex_);
  std::string refusal_ GUARDED_BY(mutex_);
  bool is_needed_ GUARDED_BY(mutex_) = false;  // A request without it was refused too.
  bool is_renewing_ GUARDED_BY(mutex_) = false;
  TimePoint refused_at_ GUARDED_BY(mutex_);
  std::optional<TimePoint> renewed_at_ GUARDED_BY(mutex_);
  ThreadPool renewer_{"feedfs-login", 1};
};

}  // namespace feedfs
