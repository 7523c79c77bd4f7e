#include "archives/tar/tar_reader.h"

#include <archive.h>
#include <archive_entry.h>

#include <new>

#include "archives/codecs/sparse.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

using Kind = RawMember::Kind;

constexpr uint64_t kBlockSize = 512;
// Writers pad to a record, which is 10 KiB unless they are told otherwise.
constexpr uint64_t kUsualRecord = 10 * kKiB;
constexpr uint64_t kUsualPadding = kUsualRecord + 2 * kBlockSize;
constexpr size_t kMostStretches = 1'000'000;
constexpr uint64_t kMostPadding = 16 * kMiB;

std::string Text(const char* text) { return text == nullptr ? "" : text; }

Status OnlyZerosFrom(uint64_t offset) {
  return DamagedAt(offset, "only zeros follow, as in a download that did not finish");
}

RawMember Describe(archive_entry* entry, uint64_t offset) {
  RawMember member{.name = Text(archive_entry_pathname(entry)),
                   .mtime_ns = NanosecondsOf(archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)),
                   .step = Step::Slice(offset, archive_entry_size(entry))};
  const auto type = archive_entry_filetype(entry);
  if (const char* target = archive_entry_hardlink(entry); target != nullptr) {
    member.kind = Kind::kHardLink;
    member.detail = target;
  } else if (type == AE_IFLNK) {
    member.kind = Kind::kSymbolicLink;
    member.detail = Text(archive_entry_symlink(entry));
  } else if (type != AE_IFREG) {
    member.kind = type == AE_IFDIR ? Kind::kFolder : Kind::kSpecial;
  }
  return member;
}

// Of a member that takes `stored` bytes of the tar.
void NoteHoles(archive_entry* entry, uint64_t stored, RawMember& member) {
  std::vector<ByteRange> stretches;
  uint64_t length = 0;
  la_int64_t begin = 0;
  la_int64_t size = 0;
  for (archive_entry_sparse_reset(entry); archive_entry_sparse_next(entry, &begin, &size) == ARCHIVE_OK;
       length += size)
    stretches.push_back({static_cast<uint64_t>(begin), static_cast<uint64_t>(begin + size)});
  const bool adds_up = RoundUp(length, kBlockSize) == stored && member.step.size < kUnknownSize;
  if (adds_up && length < member.step.size && stretches.size() <= kMostStretches) {
    member.step = {.codec = Codec::kSparse,
                   .offset = member.step.offset,
                   .length = length,
                   .size = member.step.size,
                   .state = EncodeStretches(stretches)};
  } else if (RoundUp(member.step.size, kBlockSize) != stored) {
    member.kind = Kind::kUnsupported;
    member.detail = adds_up ? "has more than the limit of a million holes" : "has holes that do not add up";
  }
}

class TarReader {
 public:
  TarReader(ByteStream& stream, const TarBounds& bounds)
      : stream_(stream), bounds_(bounds), start_(bounds.start), given_(bounds.start) {}

  Result<bool> ReadAll(const TakeMember& take) {
    while (true) {
      FEEDFS_ASSIGN(const bool terminated, ReadOne(take));
      if (unread_.empty()) return terminated;
    }
  }

 private:
  // If another tar follows, its first bytes are left in `unread_`.
  Result<bool> ReadOne(const TakeMember& take) {
    archive_.reset(archive_read_new());
    if (!archive_ || archive_read_support_format_tar(archive_.get()) != ARCHIVE_OK) throw std::bad_alloc();
    if (archive_read_open2(archive_.get(), this, nullptr, OnRead, OnSkip, nullptr) != ARCHIVE_OK) {
      FEEDFS_TRY(failure_);
      if (start_ > bounds_.start) return DamagedAt(start_, "what follows its end is no tar");
      // A scan may be resumed at the very end.
      if (given_ == start_ && given_ > 0) return false;
      if (start_ > 0) return Explain(start_, ARCHIVE_RETRY);
      return DamagedAt(0, given_ == 0 ? "it is empty" : "no tar header is there");
    }
    for (uint64_t header = start_;; header = Position()) {
      archive_entry* entry = nullptr;
      const int result = archive_read_next_header(archive_.get(), &entry);
      FEEDFS_TRY(failure_);
      if (result == ARCHIVE_EOF) return CheckEnd(header);
      if (result != ARCHIVE_OK && !(result == ARCHIVE_WARN && IsHarmless())) return Explain(header, result);
      FEEDFS_ASSIGN(RawMember member, PassData(entry));
      FEEDFS_TRY(take(std::move(member), Position()));
    }
  }

  static la_ssize_t OnRead(archive*, void* self, const void** buffer) noexcept {
    auto& reader = *static_cast<TarReader*>(self);
    try {
      const Result<std::string_view> bytes = reader.Next();
      reader.failure_ = bytes.status();
      if (!bytes.ok()) return ARCHIVE_FATAL;
      *buffer = bytes->data();
      return static_cast<la_ssize_t>(bytes->size());
    } catch (const std::exception& error) {
      reader.failure_ = IoError(error.what());
      return ARCHIVE_FATAL;
    }
  }

  static la_int64_t OnSkip(archive*, void* self, la_int64_t count) noexcept {
    auto& reader = *static_cast<TarReader*>(self);
    if (!reader.stream_.Skip(count)) return 0;
    reader.given_ += count;
    return count;
  }

  Result<std::string_view> Next() {
    if (!unread_.empty()) return std::exchange(unread_, {});
    FEEDFS_ASSIGN(const std::string_view bytes, stream_.Next());
    latest_ = bytes;
    earlier_zeros_from_ = zeros_from_;
    if (const size_t last = bytes.find_last_not_of('\0'); last != std::string_view::npos)
      zeros_from_ = given_ + last + 1;
    given_ += bytes.size();
    ended_ = bytes.empty();
    if (given_ > bounds_.most_unpacked) return UnpacksTooFar();
    return bytes;
  }

  uint64_t Position() const { return start_ + archive_filter_bytes(archive_.get(), 0); }
  // In the C locale, which feedfs never leaves, libarchive gives up converting a pax header's names and keeps
  // their bytes. That is what is wanted: converting would normalise them.
  // Nor does feedfs use ACLs, which only the text tells from other attributes that cannot be parsed.
  bool IsHarmless() const {
    return archive_errno(archive_.get()) == EILSEQ ||
           Has(ToLower(Text(archive_error_string(archive_.get()))), "acl");
  }

  // `result` is libarchive's, which asks for a retry if a header is not one.
  Status Explain(uint64_t header, int result) const {
    if (ended_) return BadArchiveError("it is cut short at offset {}, in the header at {}", given_, header);
    if (result == ARCHIVE_RETRY) return DamagedAt(header, "a header fails its checksum");
    // From version 3.8 it passes over large comments, and has no words for a name that is too large.
    const std::string said = ToLower(Text(archive_error_string(archive_.get())));
    const bool is_too_large = said.empty() || archive_errno(archive_.get()) == EINVAL;
    return DamagedAt(header, is_too_large ? "a header is larger than the limit of 1 MiB" : said);
  }

  Result<RawMember> PassData(archive_entry* entry) {
    RawMember member = Describe(entry, Position());
    const bool has_data = member.kind == RawMember::Kind::kFile && archive_entry_sparse_count(entry) == 0;
    const uint64_t end =
        has_data ? member.step.offset + RoundUp(std::min(member.step.size, kUnknownSize), kBlockSize) : 0;
    const auto cut_short = [&](uint64_t size) {
      return BadArchiveError("it is cut short at offset {}, in '{}', whose data begins at {}", size,
                             member.name, member.step.offset);
    };
    if (bounds_.size != kUnknownSize && end > bounds_.size) return cut_short(bounds_.size);
    if (end > bounds_.most_unpacked) return UnpacksTooFar();
    const bool skipped = archive_read_data_skip(archive_.get()) == ARCHIVE_OK;
    FEEDFS_TRY(failure_);
    if (!skipped) return cut_short(given_);
    // libarchive believes a link's size in a pax archive, and other readers do not.
    if (member.kind == RawMember::Kind::kHardLink && Position() != member.step.offset)
      return DamagedAt(member.step.offset, fmt::format("the link '{}' claims to have data", member.name));
    if (member.kind == RawMember::Kind::kFile) NoteHoles(entry, Position() - member.step.offset, member);
    return member;
  }

  Result<bool> CheckEnd(uint64_t mark) {
    while (!ended_ && zeros_from_ <= mark) {
      if (given_ - mark > kMostPadding) return OnlyZerosFrom(mark);
      FEEDFS_TRY(Next().status());
    }
    if (zeros_from_ > mark) return FindNextTar(mark);
    // A larger record is a power of two, which then divides the size.
    const uint64_t record = given_ & (0 - given_);
    if (given_ - mark > std::max(kUsualPadding, record + 2 * kBlockSize)) return OnlyZerosFrom(mark);
    return given_ > mark;
  }

  // Tars that were joined with cat have just the zeros between them that a writer ends with.
  Result<bool> FindNextTar(uint64_t mark) {
    const uint64_t latest_at = given_ - latest_.size();
    const size_t at = latest_.find_first_not_of('\0', Excess(mark, latest_at));
    const uint64_t next = latest_at + at;
    const uint64_t least = mark + 2 * kBlockSize;
    const uint64_t first = start_ > bounds_.start ? start_ : 0;
    if (earlier_zeros_from_ > mark || (next != least && next != first + RoundUp(least - first, kUsualRecord)))
      return DamagedAt(mark,
                       "data follows what looks like its end, so a header is lost, or tars with unusual "
                       "padding were joined");
    unread_ = latest_.substr(at);
    start_ = next;
    return true;
  }

  ByteStream& stream_;
  const TarBounds bounds_;
  uint64_t start_;  // Where `archive_` began to read.
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{nullptr, archive_read_free};
  uint64_t given_;                   // The offset up to which libarchive has been given bytes.
  uint64_t zeros_from_ = 0;          // Those that it was given from here on were zeros.
  uint64_t earlier_zeros_from_ = 0;  // Likewise, before `latest_`.
  std::string_view latest_;
  std::string_view unread_;
  bool ended_ = false;
  Status failure_;  // The stream's.
};

}  // namespace

Result<bool> ReadTar(ByteStream& stream, const TarBounds& bounds, const TakeMember& take) {
  return TarReader(stream, bounds).ReadAll(take);
}

}  // namespace feedfs
