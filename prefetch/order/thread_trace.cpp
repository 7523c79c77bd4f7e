#include "prefetch/order/thread_trace.h"

#include <algorithm>

namespace feedfs {
namespace {

constexpr size_t kLongestTrace = 2048;
constexpr size_t kLatestKept = 32;
constexpr size_t kLesson = 24;
constexpr size_t kLessonEvery = 256;
constexpr size_t kMostCompanions = 8;

}  // namespace

std::vector<Entry> CompanionsOf(const Catalog& catalog, const std::vector<CompanionRule>& rules,
                                const Entry& file) {
  std::vector<Entry> companions;
  Result<std::string> own = rules.empty() ? Status(Code::kNotFound, "") : catalog.PathOf(file);
  if (!own.ok()) return companions;
  std::vector<std::string> paths = {*std::move(own)};
  for (size_t i = 0; i < paths.size() && paths.size() <= kMostCompanions; ++i) {
    for (const CompanionRule& rule : rules) {
      std::optional<std::string> path = rule.Apply(paths[i]);
      if (!path || std::ranges::find(paths, *path) != paths.end()) continue;
      const Result<Entry> companion = catalog.Resolve(*path);
      if (!companion.ok() || companion->is_folder) continue;
      companions.push_back(*companion);
      paths.push_back(*std::move(path));
    }
  }
  return companions;
}

std::optional<Duration> Reader::NoteFile(FileNumber file, TimePoint now) {
  const Duration pause = files_ == 0 ? Duration() : now - last_active_;
  last_active_ = now;
  if (std::exchange(latest_file_, file) == file) return std::nullopt;
  waited_ = false;
  if (files_++ % kLessonEvery < kLesson) lesson_.push_back(file);
  if (files_ == kLesson / 2 || lesson_.size() == kLesson) LearnRules();
  if (file == sample_ || IsCompanion(file)) return std::nullopt;
  sample_ = file;
  FindCompanions();
  return pause;
}

bool Reader::IsCompanion(FileNumber file) const {
  return std::ranges::find(companions_, file, &Entry::id) != companions_.end();
}

void Reader::FindCompanions() {
  companions_.clear();
  if (rules_->empty()) return;
  if (const Result<Entry> file = catalog_.Get(sample_); file.ok())
    companions_ = CompanionsOf(catalog_, *rules_, *file);
}

void Reader::LearnRules() {
  std::vector<std::string> paths;
  for (const FileNumber number : lesson_) {
    const Result<Entry> file = catalog_.Get(number);
    Result<std::string> path = file.ok() ? catalog_.PathOf(*file) : file.status();
    if (path.ok()) paths.push_back(*std::move(path));
  }
  if (lesson_.size() == kLesson) lesson_.clear();
  std::vector<CompanionRule> rules = LearnCompanions(paths);
  if (std::ranges::is_permutation(rules, *rules_)) return;
  rules_ = std::make_shared<const std::vector<CompanionRule>>(std::move(rules));
  DropCompanionsFromTrace();
}

void Reader::DropCompanionsFromTrace() {
  if (overflowed_ || trace_.files.empty()) return FindCompanions();
  const Trace old = std::exchange(trace_, {});
  companions_.clear();
  for (size_t i = 0; i < old.files.size(); ++i) {
    if (IsCompanion(old.files[i])) continue;
    sample_ = old.files[i];
    FindCompanions();
    trace_.files.push_back(sample_);
    trace_.pauses.push_back(old.pauses[i]);
  }
  trace_.latest.assign(
      trace_.files.end() - static_cast<ptrdiff_t>(std::min(kLatestKept, trace_.files.size())),
      trace_.files.end());
}

bool Reader::NoteWait(TimePoint now) {
  last_active_ = std::max(last_active_, now);
  return !std::exchange(waited_, true);
}

void Reader::NoteVerdict(bool explained, Duration pause, TimePoint now) {
  strays_ = explained ? 0 : strays_ + 1;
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

void Reader::ForgetTrace() {
  trace_ = {};
  overflowed_ = false;
  strays_ = 0;
}

}  // namespace feedfs
