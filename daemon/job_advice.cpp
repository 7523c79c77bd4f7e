#include "daemon/job_advice.h"

namespace feedfs {

std::string Advise(const JobReport& job, Tree& tree, const SchedulerStats& downloads) {
  using State = JobReport::State;
  if (job.recent_waits < 0.05) return {};
  if (tree.prefetcher.auto_filler().IsBeingFilled(job.latest_file))
    return "the cache is being filled, and the waits will end with that";
  const Result<Entry> file = tree.catalog.Get(job.latest_file);
  const bool has_order = job.state == State::kRecognised || job.state == State::kAnnounced;
  const bool mispredicts = !has_order || job.recent_mispredictions > job.recent_waits / 2;
  const ReadAhead& read_ahead = tree.prefetcher.read_ahead();
  const bool has_unknown_parts =
      file.ok() && read_ahead.IsReadInParts(*file) && !read_ahead.IsHinted(file->id);
  if ((mispredicts || has_unknown_parts) && job.has_lookahead) {
    return "some of its reads are not foreseen, as when a dataset chooses files or clips at random; let the "
           "sampler choose them, or raise --cache-size until the data fits";
  }
  if (has_unknown_parts) {
    return "it reads parts of large files, and nothing tells which; start a job that has a DataLoader with "
           "'feedfs run -- COMMAND', or have your own loop call feedfs.announce_rows or "
           "feedfs.announce_ranges, or raise --cache-size until the data fits";
  }
  if (mispredicts && job.has_announcement) {
    return "some of its reads are not in the order that was announced; check that each loader's hint has its "
           "real order and, with paths=, every file of a sample";
  }
  if (has_order) {
    if (mispredicts)
      return "some of its reads follow no order; start it with 'feedfs run -- COMMAND', for the lookahead";
    if (downloads.throttled > 0)
      return "downloads are behind, and the store has throttled them; ask it for a higher rate, or raise "
             "--cache-size";
    if (job.state == State::kAnnounced && !job.has_lookahead && read_ahead.IsHinted(job.latest_file))
      return "downloads are behind; announce the ranges a few batches before they are read";
    return "downloads are behind; unless the network is full, mount with a larger --buffer-size or "
           "--max-requests";
  }
  return std::string(job.state == State::kSearching
                         ? "a seed can take a minute to find; to be spared that,"
                         : "to end the waits, raise --cache-size until the data fits, or") +
         " start a PyTorch job with 'feedfs run -- COMMAND', or announce the order with 'feedfs warm "
         "--order'";
}

}  // namespace feedfs
