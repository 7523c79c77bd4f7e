#include "archives/tar/tar_reader.h"

#include <archive.h>
#include <archive_entry.h>

#include <new>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

using Kind = RawMember::Kind;

constexpr uint64_t kBlockSize = 512;
// Writers pad to a record, which is 10 KiB unless they are told otherwise.
constexpr uint64_t kUsualPadding = 10 * kKiB + 2 * kBlockSize;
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

class TarReader {
 public:
  TarReader(ByteStream& stream, const TarBounds& bounds)
      : stream_(stream), bounds_(bounds), given_(bounds.start) {
    if (!archive_ || archive_read_support_format_tar(archive_.get()) != ARCHIVE_OK) throw std::bad_alloc();
  }

  Result<bool> ReadAll(const TakeMember& take) {
    if (archive_read_open2(archive_.get(), this, nullptr, OnRead, OnSkip, nullptr) != ARCHIVE_OK) {
      FEEDFS_TRY(failure_);
      // A scan may be resumed at the very end.
      if (given_ == bounds_.start && given_ > 0) return false;
      if (bounds_.start > 0) return Explain(bounds_.start, ARCHIVE_RETRY);
      return DamagedAt(0, given_ == 0 ? "it is empty" : "no tar header is there");
    }
    for (uint64_t header = bounds_.start;; header = Position()) {
      archive_entry* entry = nullptr;
      const int result = archive_read_next_header(archive_.get(), &entry);
      FEEDFS_TRY(failure_);
      if (result == ARCHIVE_EOF) return CheckEnd(header);
      if (result != ARCHIVE_OK && !(result == ARCHIVE_WARN && IsAboutCharacters()))
        return Explain(header, result);
      FEEDFS_ASSIGN(RawMember member, PassData(entry));
      FEEDFS_TRY(take(std::move(member), Position()));
    }
  }

 private:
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
    FEEDFS_ASSIGN(const std::string_view bytes, stream_.Next());
    if (const size_t last = bytes.find_last_not_of('\0'); last != std::string_view::npos)
      zeros_from_ = given_ + last + 1;
    given_ += bytes.size();
    ended_ = bytes.empty();
    if (given_ > bounds_.most_unpacked) return UnpacksTooFar();
    return bytes;
  }

  uint64_t Position() const { return bounds_.start + archive_filter_bytes(archive_.get(), 0); }
  // In the C locale, which feedfs never leaves, libarchive gives up converting a pax header's names and keeps
  // their bytes. That is what is wanted: converting would normalise them.
  bool IsAboutCharacters() const { return archive_errno(archive_.get()) == EILSEQ; }

  // `result` is libarchive's, which asks for a retry if a header is not one.
  Status Explain(uint64_t header, int result) const {
    if (ended_) return BadArchiveError("it is cut short at offset {}, in the header at {}", given_, header);
    if (result == ARCHIVE_RETRY) return DamagedAt(header, "a header fails its checksum");
    return DamagedAt(header, archive_errno(archive_.get()) == EINVAL
                                 ? "a header is larger than the limit of 1 MiB"
                                 : ToLower(Text(archive_error_string(archive_.get()))));
  }

  Result<RawMember> PassData(archive_entry* entry) {
    RawMember member = Describe(entry, Position());
    const bool sparse = archive_entry_sparse_count(entry) > 0;
    const bool has_data = member.kind == RawMember::Kind::kFile && !sparse;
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
    // A file that is all hole has no map to tell by.
    if (member.kind == RawMember::Kind::kFile && (sparse || Position() != end)) {
      member.kind = RawMember::Kind::kUnsupported;
      member.detail = "is a sparse file";
    }
    return member;
  }

  Result<bool> CheckEnd(uint64_t mark) {
    while (!ended_ && zeros_from_ <= mark) {
      if (given_ - mark > kMostPadding) return OnlyZerosFrom(mark);
      FEEDFS_TRY(Next().status());
    }
    if (zeros_from_ > mark)
      return DamagedAt(
          mark, "data follows what looks like its end, so a header is lost or tars were joined with cat");
    // A larger record is a power of two, which then divides the size.
    const uint64_t record = given_ & (0 - given_);
    if (given_ - mark > std::max(kUsualPadding, record + 2 * kBlockSize)) return OnlyZerosFrom(mark);
    return given_ > mark;
  }

  ByteStream& stream_;
  const TarBounds bounds_;
  const std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(),
                                                                        archive_read_free};
  uint64_t given_;           // The offset up to which libarchive has been given bytes.
  uint64_t zeros_from_ = 0;  // Those that it was given from here on were zeros.
  bool ended_ = false;
  Status failure_;  // The stream's.
};

}  // namespace

Result<bool> ReadTar(ByteStream& stream, const TarBounds& bounds, const TakeMember& take) {
  return TarReader(stream, bounds).ReadAll(take);
}

}  // namespace feedfs
