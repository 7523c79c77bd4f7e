// What one thread has been reading: its files, made into samples, and those of them that nothing explains
// yet.
#pragma once

#include "catalog/catalog.h"
#include "prefetch/order/window.h"
#include "prefetch/seed/evidence.h"

namespace feedfs {

// The files that `rules` give for the sample that begins with `file`, and that exist.
std::vector<Entry> SidecarsOf(const Catalog& catalog, const std::vector<SidecarRule>& rules,
                              const Entry& file);

// Not thread-safe.
class ThreadTrace {
 public:
  ThreadTrace(const Catalog& catalog, SidecarRules rules) : catalog_(catalog), rules_(std::move(rules)) {}

  // Returns the pause before it, if `file` begins a sample.
  std::optional<Duration> NoteFile(FileNumber file, TimePoint now);
  void NoteRange(TimePoint now) {
    last_active_ = now;
    waited_ = false;
  }
  // Returns whether it is the first wait for the latest file or range.
  bool NoteWait(TimePoint now);
  // For each sample.
  void NoteVerdict(bool explained, Duration pause, TimePoint now);
  void ForgetTrace();

  FileNumber latest_file() const { return latest_file_; }
  const std::vector<Entry>& sidecars() const { return sidecars_; }
  const SidecarRules& rules() const { return rules_; }
  const Trace& trace() const { return trace_; }
  // The end of the trace, as far back as it has no gap.
  std::span<const FileNumber> unbroken() const { return overflowed_ ? trace_.latest : trace_.files; }
  // Samples in a row that were not explained.
  size_t mispredictions() const { return mispredictions_; }
  TimePoint trace_began() const { return trace_began_; }
  TimePoint last_active() const { return last_active_; }

 private:
  void LearnRules();
  void FindSidecars();
  void DropSidecarsFromTrace();
  bool IsSidecar(FileNumber file) const;

  const Catalog& catalog_;
  SidecarRules rules_;
  std::vector<FileNumber> lesson_;  // The files from which rules are next learnt.
  uint64_t files_ = 0;
  FileNumber latest_file_ = kRootEntry;
  FileNumber sample_ = kRootEntry;
  std::vector<Entry> sidecars_;  // Of that.
  bool waited_ = false;
  Trace trace_;
  bool overflowed_ = false;
  size_t mispredictions_ = 0;
  size_t explained_ = 0;  // In a row.
  TimePoint trace_began_;
  TimePoint last_active_;
};

}  // namespace feedfs
