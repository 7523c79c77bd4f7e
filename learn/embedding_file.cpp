#include "learn/embedding_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/log.h"
#include "base/staged_file.h"
#include "views/select/embeddings.h"

namespace feedfs {
namespace {

constexpr Duration kSaveEvery = 3s;

Status CannotWrite(const Status& status) {
  return status.Wrap("cannot write ", "; make room there, or choose another -o");
}

}  // namespace

EmbeddingFile::EmbeddingFile(Plan plan)
    : plan_(std::move(plan)),
      partial_(plan_.path + ".partial"),
      progress_(plan_.path + ".progress"),
      header_(Matrix::HeaderFor(plan_.rows, plan_.width)) {}

uint64_t EmbeddingFile::OffsetOf(uint64_t row) const {
  return header_.size() + row * plan_.width * sizeof(float);
}

Result<EmbeddingFile> EmbeddingFile::Open(Plan plan) {
  EmbeddingFile output(std::move(plan));
  Result<Fd> file = OpenFile(output.partial_, O_RDWR | O_CREAT);
  FEEDFS_TRY(CannotWrite(file.status()));
  output.file_ = *std::move(file);
  if ((flock(output.file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
      !IsFileAt(output.file_.get(), output.partial_))
    return InvalidError("another run is writing " + output.plan_.path +
                        "; wait for it, or choose another -o");
  output.Resume();
  // Before any row, so that no earlier run's progress can vouch for it.
  FEEDFS_TRY(output.SaveProgress());
  if (ftruncate(output.file_.get(), static_cast<off_t>(output.OffsetOf(output.rows_done_))) != 0)
    return CannotWrite(ErrnoStatus(errno, output.partial_));
  FEEDFS_TRY(CannotWrite(WriteAt(output.file_, 0, output.header_)));
  output.next_save_ = {};
  return output;
}

void EmbeddingFile::Resume() {
  const Result<std::string> text = ReadFile(progress_, kKiB);
  const Result<uint64_t> size = FileSize(file_);
  if (!text.ok() || !size.ok()) return;
  const std::vector<std::string_view> words = Split(Trim(*text), ' ');
  const uint64_t rows = words.size() == 3 ? ParseUnsigned(words[1]).value_or(0) : 0;
  if (rows == 0) return;
  if (words[0] != plan_.identity.ToHex() || rows > plan_.rows || *size < OffsetOf(rows))
    return LogInfo("starting again, since {} is of another model or other files", partial_);
  rows_done_ = rows;
  skipped_ = ParseUnsigned(words[2]).value_or(0);
  LogInfo("going on after {} of {}", FormatCount(rows), FormatCount(plan_.rows, "file"));
}

Status EmbeddingFile::Append(std::string_view rows, uint64_t skipped) {
  FEEDFS_TRY(CannotWrite(WriteAt(file_, OffsetOf(rows_done_), rows).Wrap(partial_ + ": ")));
  rows_done_ += rows.size() / (plan_.width * sizeof(float));
  skipped_ += skipped;
  return Clock::now() < next_save_ ? Status() : SaveProgress();
}

Status EmbeddingFile::SaveProgress() {
  next_save_ = Clock::now() + kSaveEvery;
  if (fdatasync(file_.get()) != 0) return CannotWrite(ErrnoStatus(errno, partial_));
  return CannotWrite(WriteOutput(
      progress_, fmt::format("{} {} {}\n", plan_.identity.ToHex(), rows_done_, skipped_), plan_.umask));
}

Status EmbeddingFile::Finish(std::string_view paths, std::span<const Hash128> files) {
  FEEDFS_TRY(SaveProgress());
  (void)fchmod(file_.get(), 0666 & ~plan_.umask);
  // An earlier file must never be found beside the new list.
  unlink(plan_.path.c_str());
  FEEDFS_TRY(CannotWrite(WriteOutput(PathListBeside(plan_.path), paths, plan_.umask)));
  FEEDFS_TRY(
      CannotWrite(WriteOutput(IdentitiesBeside(plan_.path), EncodeIdentities(files, paths), plan_.umask)));
  if (rename(partial_.c_str(), plan_.path.c_str()) != 0) return CannotWrite(ErrnoStatus(errno, plan_.path));
  unlink(progress_.c_str());
  return {};
}

void EmbeddingFile::Discard() const {
  unlink(progress_.c_str());
  unlink(partial_.c_str());
}

}  // namespace feedfs
