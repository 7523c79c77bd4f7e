// Shows on stderr that long work is going on: one line redrawn on a terminal, and elsewhere a new line every
// few seconds. Work that ends quickly shows nothing. One thread at a time.
#pragma once

#include <cstdint>
#include <string>

#include "base/clock.h"

namespace feedfs {

class Progress {
 public:
  explicit Progress(std::string label);
  ~Progress();

  // "1,234 objects".
  void Count(uint64_t count, const char* noun);
  // A bar on a terminal, with the speed and the time left.
  void Bytes(uint64_t done, uint64_t total);
  void Files(uint64_t done, uint64_t total);

 private:
  void Part(uint64_t done, uint64_t total, std::string (*format)(uint64_t));
  bool IsDue();
  void Show(const std::string& text);

  const std::string label_;
  const bool terminal_;
  const TimePoint start_ = Clock::now();
  TimePoint next_;
  bool drawn_ = false;
  // Where the speed is measured from.
  TimePoint first_time_;
  uint64_t first_done_ = 0;
};

}  // namespace feedfs
