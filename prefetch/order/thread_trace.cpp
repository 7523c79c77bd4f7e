#include "prefetch/order/thread_trace.h"

#include <algorithm>

namespace feedfs {
namespace {

constexpr size_t kLongestTrace = 2048;
constexpr size_t kLatestKept = 32;
constexpr size_t kLesson = 24;
constexpr size_t kLessonEvery = 256;
constexpr size_t kMostSidecars = 8;

}  // namespace

std::vector<Entry> SidecarsOf(const Catalog& catalog, const std::vector<SidecarRule>& rules,
                              const Entry& file) {
  std::vector<Entry> sidecars;
  Result<std::string> own = rules.empty() ? NotFoundError("") : catalog.PathOf(file);
  if (!own.ok()) return sidecars;
  std::vector<std::string> paths = {*std::move(own)};
  for (size_t i = 0; i < paths.size() && paths.size() <= kMostSidecars; ++i) {
    for (const SidecarRule& rule : rules) {
      std::optional<std::string> path = rule.Apply(paths[i]);
      if (!path || IsIn(*path, paths)) continue;
      const Result<Entry> sidecar = catalog.Resolve(*path);
      if (!sidecar.ok() || sidecar->is_folder) continue;
      sidecars.push_back(*sidecar);
      paths.push_back(*std::move(path));
    }
  }
  return sidecars;
}

std::optional<Duration> ThreadTrace::NoteFile(FileNumber file, TimePoint now) {
  const Duration pause = files_ == 0 ? Duration() : now - last_active_;
  last_active_ = now;
  if (std::exchange(latest_file_, file) == file) return std::nullopt;
  waited_ = false;
  if (files_++ % kLessonEvery < kLesson) lesson_.push_back(file);
  if (files_ == kLesson / 2 || lesson_.size() == kLesson) LearnRules();
  if (file == sample_ || IsSidecar(file)) return std::nullopt;
  sample_ = file;
  FindSidecars();
  return pause;
}

bool ThreadTrace::IsSidecar(FileNumber file) const {
  return std::ranges::find(sidecars_, file, &Entry::id) != sidecars_.end();
}

void ThreadTrace::FindSidecars() {
  sidecars_.clear();
  if (rules_->empty()) return;
  if (const Result<Entry> file = catalog_.Get(sample_); file.ok())
    sidecars_ = SidecarsOf(catalog_, *rules_, *file);
}

void ThreadTrace::LearnRules() {
  std::vector<std::string> paths;
  for (const FileNumber number : lesson_) {
    const Result<Entry> file = catalog_.Get(number);
    Result<std::string> path = file.ok() ? catalog_.PathOf(*file) : file.status();
    if (path.ok()) paths.push_back(*std::move(path));
  }
  if (lesson_.size() == kLesson) lesson_.clear();
  std::vector<SidecarRule> rules = LearnSidecars(paths);
  if (std::ranges::is_permutation(rules, *rules_)) return;
  rules_ = std::make_shared<const std::vector<SidecarRule>>(std::move(rules));
  DropSidecarsFromTrace();
}

void ThreadTrace::DropSidecarsFromTrace() {
  if (overflowed_ || trace_.files.empty()) return FindSidecars();
  const Trace old = std::exchange(trace_, {});
  sidecars_.clear();
  for (size_t i = 0; i < old.files.size(); ++i) {
    if (IsSidecar(old.files[i])) continue;
    sample_ = old.files[i];
    FindSidecars();
    trace_.files.push_back(sample_);
    trace_.pauses.push_back(old.pauses[i]);
  }
  trace_.latest.assign(
      trace_.files.end() - static_cast<ptrdiff_t>(std::min(kLatestKept, trace_.files.size())),
      trace_.files.end());
}

bool ThreadTrace::NoteWait(TimePoint now) {
  last_active_ = std::max(last_active_, now);
  return !std::exchange(waited_, true);
}

void ThreadTrace::NoteVerdict(bool explained, Duration pause, TimePoint now) {
  mispredictions_ = explained ? 0 : mispredictions_ + 1;
  explained_ = explained ? explained_ + 1 : 0;
  // One may be explained by chance, and the search depends on the count.
  if (explained && (explained_ > 1 || trace_.files.empty())) return ForgetTrace();
  if (trace_.files.empty()) trace_began_ = now;
  overflowed_ = trace_.files.size() == kLongestTrace;
  if (!overflowed_) {
    trace_.files.push_back(sample_);
    trace_.pauses.push_back(static_cast<float>(Seconds(pause)));
  }
  if (trace_.latest.size() == kLatestKept) trace_.latest.erase(trace_.latest.begin());
  trace_.latest.push_back(sample_);
}

void ThreadTrace::ForgetTrace() {
  trace_ = {};
  overflowed_ = false;
  mispredictions_ = 0;
}

}  // namespace feedfs
