#include "views/store/score_store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "base/log.h"
#include "base/staged_file.h"
#include "base/text.h"
#include "base/units.h"
#include "tables/unicode.h"
#include "views/field.h"
#include "views/file_set.h"
#include "views/store/view_store.h"

namespace feedfs {
namespace {

constexpr std::string_view kScoresSuffix = ".scores";
constexpr std::string_view kScoresMagic = "feedfs scores ";
constexpr std::string_view kScoresFirstLine = "feedfs scores 1\n";
constexpr uint64_t kRecordSize = 24;  // The header's too.
constexpr size_t kLongestScoreName = 64;
constexpr uint64_t kFewestToCompact = 1 << 16;

std::string ScoresHeader(uint64_t records) { return Encoder().Raw(kScoresFirstLine).Fixed64(records).Take(); }

uint32_t RecordChecksum(std::string_view record) { return HashTo64(record.substr(0, kRecordSize - 4)); }

std::string EncodeScores(std::span<const FileScore> scores) {
  Encoder out;
  out.Reserve(scores.size() * kRecordSize);
  for (const auto& [file, value] : scores) {
    const size_t begin = out.bytes().size();
    out.Fixed64(file.high).Fixed64(file.low).Fixed32(std::bit_cast<uint32_t>(value));
    out.Fixed32(RecordChecksum(std::string_view(out.bytes()).substr(begin)));
  }
  return out.Take();
}

// The records that it had when it was last compacted. Damage to the header is no reason to lose the rest.
Result<uint64_t> ReadScoresHeader(std::string_view bytes) {
  if (bytes.size() >= kRecordSize && bytes.starts_with(kScoresFirstLine))
    return Decoder(bytes.substr(kScoresFirstLine.size())).Fixed64();
  if (bytes.size() < kRecordSize || !bytes.starts_with(kScoresMagic)) return 0;
  return InvalidError("a newer version of feedfs wrote these scores; upgrade feedfs");
}

Result<Fd> OpenLocked(const std::string& path, int flags, int lock) {
  while (true) {
    FEEDFS_ASSIGN(Fd file, OpenFile(path, flags));
    if (flock(file.get(), lock) != 0) {
      if (errno == EINTR) continue;
      return ErrnoStatus(errno, "cannot lock " + path);
    }
    if (IsFileAt(file.get(), path)) return file;  // Otherwise it was compacted meanwhile.
  }
}

Result<Scores> ReadScores(const Fd& file, const std::string& path) {
  FEEDFS_ASSIGN(const Mapping mapping, Mapping::Of(file));
  uint64_t damaged = 0;
  Result<Scores> scores = DecodeScores(mapping.bytes(), damaged);
  if (damaged > 0)
    LogWarning("{} has {}; those files keep an earlier score or have none", path,
               FormatCount(damaged, "damaged record"));
  return scores;
}

Status CompactScores(const Fd& file, const std::string& path) {
  FEEDFS_ASSIGN(const Scores scores, ReadScores(file, path));
  FEEDFS_ASSIGN(StagedFile compact, StagedFile::Beside(path));
  FEEDFS_TRY(WriteAt(compact.file(), 0, ScoresHeader(scores.all().size())));
  FEEDFS_TRY(WriteAt(compact.file(), kRecordSize, EncodeScores(scores.all())));
  return compact.Publish({});
}

}  // namespace

Scores::Scores(std::vector<FileScore> oldest_first) : scores_(std::move(oldest_first)) {
  std::ranges::reverse(scores_);
  std::ranges::stable_sort(scores_, {}, &FileScore::file);
  scores_.erase(std::ranges::unique(scores_, {}, &FileScore::file).begin(), scores_.end());
}

std::optional<float> Scores::Of(const Hash128& file) const {
  const auto found = std::ranges::lower_bound(scores_, file, {}, &FileScore::file);
  return found != scores_.end() && found->file == file ? std::optional(found->value) : std::nullopt;
}

Result<Scores> DecodeScores(std::string_view bytes, uint64_t& damaged) {
  FEEDFS_TRY(ReadScoresHeader(bytes).status());
  std::vector<FileScore> scores;
  scores.reserve(bytes.size() / kRecordSize);
  for (uint64_t at = kRecordSize; at + kRecordSize <= bytes.size(); at += kRecordSize) {
    Decoder in(bytes.substr(at));
    const FileScore score{{in.Fixed64(), in.Fixed64()}, std::bit_cast<float>(in.Fixed32())};
    if (in.Fixed32() == RecordChecksum(bytes.substr(at))) {
      scores.push_back(score);
    } else {
      ++damaged;
    }
  }
  return Scores(std::move(scores));
}

Result<ScoreStore> ScoreStore::Locate(const std::string& data_dir) {
  FEEDFS_ASSIGN(const std::string root, LocateDataDirectory(data_dir));
  return ScoreStore(root + "/scores");
}

Status ScoreStore::CheckName(std::string_view name) {
  if (!name.empty() && name.size() <= kLongestScoreName && name[0] >= 'a' &&
      HasOnly(name, "abcdefghijklmnopqrstuvwxyz0123456789_") && !Field::IsBuiltIn(name) && name != "label") {
    return {};
  }
  return InvalidError(
      "{} cannot be a score's name; choose one such as val_loss, in lower "
      "case, that is no column of every file",
      Quoted(name));
}

std::string ScoreStore::PathOf(const std::string& name) const {
  return fmt::format("{}/{}{}", directory_, name, kScoresSuffix);
}

std::vector<std::string> ScoreStore::Names() const {
  std::vector<std::string> names;
  for (const std::string& file : NamesIn(directory_)) {
    const std::string name(WithoutExtension(file));
    if (file.ends_with(kScoresSuffix) && CheckName(name).ok()) names.push_back(name);
  }
  return names;
}

Status ScoreStore::NoSuchScores(const std::string& name) const {
  return NotFoundError("there are no scores called {} in {}; 'feedfs scores list' names those there are",
                       Quoted(name), directory_);
}

Status ScoreStore::Add(const std::string& name, std::span<const FileScore> scores) const {
  FEEDFS_TRY(CheckName(name));
  FEEDFS_TRY(MakeDirectories(directory_));
  FEEDFS_ASSIGN(const Fd file, OpenLocked(PathOf(name), O_RDWR | O_CREAT, LOCK_EX));
  FEEDFS_ASSIGN(const uint64_t size, FileSize(file));
  std::string header = ScoresHeader(0);
  FEEDFS_TRY(size < kRecordSize ? WriteAt(file, 0, header) : ReadAt(file, 0, header));
  FEEDFS_ASSIGN(const uint64_t compacted, ReadScoresHeader(header));
  // Over the end of a record that a crash or a full disk cut short.
  const uint64_t end = std::max(kRecordSize, RoundDown(size, kRecordSize));
  FEEDFS_TRY(WriteAt(file, end, EncodeScores(scores)));
  const uint64_t records = end / kRecordSize + scores.size();
  if (records <= kFewestToCompact || records / 2 <= compacted || CompactScores(file, PathOf(name)).ok())
    return {};
  return WriteAt(
      file, 0, ScoresHeader(records));  // They are stored all the same. It is tried again at twice the size.
}

Result<Scores> ScoreStore::Load(const std::string& name) const {
  if (!CheckName(name).ok()) return NoSuchScores(name);
  const Result<Fd> file = OpenLocked(PathOf(name), O_RDONLY, LOCK_SH);
  if (file.status().code() == Code::kNotFound) return NoSuchScores(name);
  return file.ok() ? ReadScores(*file, PathOf(name)) : file.status();
}

Status ScoreStore::Remove(const std::string& name) const {
  const Result<Fd> file =
      CheckName(name).ok() ? OpenLocked(PathOf(name), O_RDWR, LOCK_EX) : NoSuchScores(name);
  if (file.status().code() == Code::kNotFound) return NoSuchScores(name);
  FEEDFS_TRY(file.status());
  return unlink(PathOf(name).c_str()) == 0 ? Status() : ErrnoStatus(errno, "cannot remove " + PathOf(name));
}

}  // namespace feedfs
