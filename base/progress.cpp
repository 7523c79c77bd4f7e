#include "base/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

using std::chrono::milliseconds;

constexpr size_t kBarWidth = 16;

// A line that wraps cannot be redrawn.
std::string FitToTerminal(const std::string& text) {
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col == 0) return text;
  std::string_view rest = text;
  for (int column = 1; column < window.ws_col && TakeCodePoint(rest); ++column) {
  }
  return text.substr(0, text.size() - rest.size());
}

}  // namespace

Progress::Progress(std::string label)
    : label_(std::move(label)),
      terminal_(isatty(STDERR_FILENO) != 0 && GetEnv("TERM") != "dumb"),
      next_(start_ + milliseconds(terminal_ ? 300 : 2000)) {}

Progress::~Progress() {
  if (drawn_) (void)std::fputs("\r\033[K", stderr);
}

bool Progress::IsDue() {
  const TimePoint now = Clock::now();
  if (now < next_) return false;
  next_ = now + milliseconds(terminal_ ? 100 : 5000);
  return true;
}

void Progress::Show(const std::string& text) {
  const std::string line = Printable(label_ + ": " + text);
  // The cursor is left at the start, so that a notice overwrites the line.
  (void)std::fputs((terminal_ ? "\r\033[K" + FitToTerminal(line) + "\r" : "feedfs: " + line + "\n").c_str(),
                   stderr);
  drawn_ = terminal_;
}

void Progress::Count(uint64_t count, const char* noun) {
  if (IsDue()) Show(FormatCount(count, noun));
}

void Progress::Bytes(uint64_t done, uint64_t total) { Part(done, total, FormatSize); }

void Progress::Files(uint64_t done, uint64_t total) { Part(done, total, FormatCount); }

void Progress::Part(uint64_t done, uint64_t total, std::string (*format)(uint64_t)) {
  if (first_time_ == TimePoint()) {
    first_time_ = Clock::now();
    first_done_ = done;
  }
  if (!IsDue()) return;
  std::string text = fmt::format("{} of {}", format(done), format(total));
  if (terminal_) {
    const auto filled = static_cast<size_t>(kBarWidth * static_cast<double>(done) /
                                            static_cast<double>(std::max({done, total, uint64_t{1}})));
    text = fmt::format("[{:<{}}] {}", std::string(filled, '='), kBarWidth, text);
  }
  if (done > first_done_) {
    const double speed = static_cast<double>(done - first_done_) / Seconds(Clock::now() - first_time_);
    const std::chrono::duration<double> left(std::min(1e9, static_cast<double>(Excess(total, done)) / speed));
    text += fmt::format(", {}/s, {} left", format(static_cast<uint64_t>(speed)),
                        FormatDuration(std::chrono::ceil<Duration>(left)));
  }
  Show(text);
}

}  // namespace feedfs
