#include "archives/zip/zip_directory.h"

#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <numeric>

#include "archives/zip/zip_member.h"
#include "archives/zip/zip_names.h"
#include "base/clock.h"
#include "base/units.h"

namespace feedfs {
namespace {

using Kind = RawMember::Kind;

constexpr size_t kEndSize = 22;
constexpr size_t kLocatorSize = 20;
constexpr size_t kEnd64Size = 56;
constexpr size_t kEntrySize = 46;
constexpr size_t kLongestField = 0xffff;
constexpr size_t kLongestDescriptor = 24;
constexpr uint64_t kIn64 = 0xffffffff;
constexpr uint64_t kWrap = 4 * kGiB;
constexpr unsigned kZip64Field = 0x0001;
constexpr unsigned kTimeField = 0x5455;
constexpr unsigned kUnix = 3;
constexpr size_t kLinksAtOnce = 256;

Result<std::string> ReadRange(const OpenRange& open, ByteRange range) {
  const std::unique_ptr<ByteStream> stream = open(range);
  StreamCursor cursor(*stream);
  FEEDFS_ASSIGN(const std::string_view bytes, cursor.Take(range.size()));
  return std::string(bytes);
}

struct Directory {
  ByteRange range;
  uint64_t entries = 0;
  bool zip64 = false;
  uint64_t shift = 0;     // What has been put before the zip, as an unpacker's program is.
  bool is_split = false;  // Its offsets count from the starts of its parts.
  bool wraps = false;     // The Finder writes only the low 32 bits of offsets and sizes.
};

// Whether the zip at `offset` is held by another archive, which it must not pass for.
Result<bool> IsMemberAt(uint64_t offset, const OpenRange& open) {
  constexpr size_t kHeaderSize = 30;
  FEEDFS_ASSIGN(const std::string start, ReadRange(open, {0, std::min(offset + 4, kKiB)}));
  if (start.find("PK\3\4") == 0 || start.find("ustar", 257) == 257) return true;
  FEEDFS_ASSIGN(const std::string before, ReadRange(open, {Excess(offset, 4 * kKiB), offset}));
  for (size_t at = 0; (at = before.find("PK\3\4", at)) < Excess(before.size(), kHeaderSize); ++at) {
    if (at + kHeaderSize + LittleEndian(before, at + 26, 2) + LittleEndian(before, at + 28, 2) ==
        before.size())
      return true;
  }
  return false;
}

// Takes the end record at `at` in `tail`, which begins at `tail_offset`, if it adds up.
Result<std::optional<Directory>> TryEnd(std::string_view tail, uint64_t tail_offset, size_t at,
                                        const OpenRange& open, std::span<const uint64_t> parts) {
  const std::optional<Directory> none;
  const std::string_view end = tail.substr(at);
  if (end.size() < kEndSize + LittleEndian(end, 20, 2)) return none;
  Directory directory{.entries = LittleEndian(end, 10, 2)};
  uint64_t disk = LittleEndian(end, 4, 2);
  uint64_t directory_disk = LittleEndian(end, 6, 2);
  uint64_t size = LittleEndian(end, 12, 4);
  uint64_t offset = LittleEndian(end, 16, 4);
  uint64_t directory_end = tail_offset + at;
  if (at >= kLocatorSize + kEnd64Size && tail.substr(at - kLocatorSize).starts_with("PK\6\7")) {
    std::string record(tail.substr(at - kLocatorSize - kEnd64Size, kEnd64Size));
    directory_end -= kLocatorSize + kEnd64Size;
    if (const uint64_t stated = LittleEndian(tail, at - kLocatorSize + 8, 8); !record.starts_with("PK\6\6")) {
      if (stated > directory_end) return none;
      directory_end = stated;
      FEEDFS_ASSIGN(record, ReadRange(open, {stated, stated + kEnd64Size}));
    }
    if (!record.starts_with("PK\6\6")) return none;
    directory = {.entries = LittleEndian(record, 32, 8), .zip64 = true};
    disk = LittleEndian(record, 16, 4);
    directory_disk = LittleEndian(record, 20, 4);
    size = LittleEndian(record, 40, 8);
    offset = LittleEndian(record, 48, 8);
  }
  const bool is_last =
      end.find_first_not_of('\0', kEndSize + LittleEndian(end, 20, 2)) == std::string_view::npos;
  if (disk != 0 && (disk + 1 != parts.size() || directory_disk > disk)) {
    if (!is_last) return none;
    return BadArchiveError(
        "it is split into {} parts, called .z01 and so on, and only {} of them {} in the source", disk + 1,
        parts.size(), parts.size() == 1 ? "is" : "are");
  }
  directory.is_split = disk != 0;
  if (directory.is_split) offset += parts[directory_disk];
  // Were zips joined with cat, the first would pass for the whole.
  if (!is_last && end.find("PK\5\6", kEndSize + LittleEndian(end, 20, 2)) != std::string_view::npos)
    return none;
  if (size > directory_end || offset > directory_end - size) return none;
  directory.range = {directory_end - size, directory_end};
  directory.shift = directory.range.begin - offset;
  directory.wraps = !directory.zip64 && directory.shift > 0 && directory.shift % kWrap == 0;
  if (directory.wraps) directory.shift = 0;
  if (directory.shift == 0) return std::optional(directory);
  if (directory.is_split) return none;
  FEEDFS_ASSIGN(const bool is_member, IsMemberAt(directory.shift, open));
  return is_member ? none : directory;
}

Result<Directory> FindDirectory(uint64_t size, const OpenRange& open, std::span<const uint64_t> parts) {
  const uint64_t tail_offset = Excess(size, kEnd64Size + kLocatorSize + kEndSize + kLongestField);
  FEEDFS_ASSIGN(const std::string tail, ReadRange(open, {tail_offset, size}));
  for (size_t at = tail.size(); at > 0 && (at = tail.rfind("PK\5\6", at - 1)) != std::string::npos;) {
    FEEDFS_ASSIGN(const std::optional<Directory> directory, TryEnd(tail, tail_offset, at, open, parts));
    if (directory) return *directory;
  }
  return BadArchiveError(
      "it is cut short at offset {}, is several zips joined, or is no zip (no directory ends there)", size);
}

// Without a Unix time there is only the writer's local time, which is taken as UTC.
int64_t TimeOf(std::string_view entry, std::string_view extras) {
  if (const std::string_view field = FindExtraField(extras, kTimeField).value_or("");
      field.size() >= 5 && (field[0] & 1) != 0) {
    return NanosecondsOf(static_cast<int64_t>(LittleEndian(field, 1, 4)));
  }
  const auto bits = [packed = LittleEndian(entry, 12, 4)](int from, int count) {
    return static_cast<int>((packed >> from) & ((1U << count) - 1));
  };
  std::tm time{.tm_sec = 2 * bits(0, 5),
               .tm_min = bits(5, 6),
               .tm_hour = bits(11, 5),
               .tm_mday = bits(16, 5),
               .tm_mon = bits(21, 4) - 1,
               .tm_year = bits(25, 7) + 80};
  return NanosecondsOf(timegm(&time));
}

std::optional<Codec> CodecOfMethod(uint64_t method) {
  switch (method) {
    case 0:
      return Codec::kStored;
    case 8:
      return Codec::kDeflate;
    case 12:
      return Codec::kBzip2;
    case 14:
      return Codec::kLzma;
    case 93:
      return Codec::kZstd;
    case 95:
      return Codec::kXz;
    default:
      return std::nullopt;
  }
}

// Its step's length is, for now, that of its data alone.
RawMember Describe(std::string_view entry, std::string_view name, std::string_view extras,
                   std::span<const uint64_t> parts) {
  const auto unix_mode =
      LittleEndian(entry, 5, 1) == kUnix ? std::optional<unsigned>(LittleEndian(entry, 40, 2)) : std::nullopt;
  const uint64_t method = LittleEndian(entry, 10, 2);
  const std::optional<Codec> codec = CodecOfMethod(method);
  constexpr uint64_t kUtf8Flag = 1 << 11;
  RawMember member = NameZipMember(name, (LittleEndian(entry, 8, 2) & kUtf8Flag) != 0, extras, unix_mode);
  member.mtime_ns = TimeOf(entry, extras);
  member.step = {codec.value_or(Codec::kStored), true,
                 LittleEndian(entry, 42, 4),     LittleEndian(entry, 20, 4),
                 LittleEndian(entry, 24, 4),     static_cast<uint32_t>(LittleEndian(entry, 16, 4))};
  std::string_view wide = FindExtraField(extras, kZip64Field).value_or("");
  for (uint64_t* value : {&member.step.size, &member.step.length, &member.step.offset}) {
    if (*value != kIn64 || wide.size() < 8) continue;
    *value = LittleEndian(wide, 0, 8);
    wide.remove_prefix(8);
  }
  const uint64_t disk = LittleEndian(entry, 34, 2);
  if (parts.size() > 1) member.step.offset += disk < parts.size() ? parts[disk] : kUnknownSize;
  const uint64_t type = unix_mode.value_or(0) & S_IFMT;
  if (member.step.size == 0 && (member.name.ends_with('/') || type == S_IFDIR)) {
    member.kind = Kind::kFolder;
  } else if (const bool encrypted = (LittleEndian(entry, 8, 2) & 1) != 0; encrypted || !codec) {
    member.kind = Kind::kUnsupported;
    member.detail = encrypted     ? "is encrypted"
                    : method == 9 ? "is compressed with Deflate64"
                                  : fmt::format("is compressed with method {}", method);
  } else if (type == S_IFLNK) {
    member.kind = Kind::kSymbolicLink;
  }
  return member;
}

Result<std::vector<RawMember>> ReadEntries(const Directory& directory, const OpenRange& open,
                                           std::span<const uint64_t> parts) {
  if (directory.entries > kMostMembers) return TooManyMembers();
  const std::unique_ptr<ByteStream> stream = open(directory.range);
  StreamCursor cursor(*stream);
  std::vector<RawMember> members;
  while (cursor.consumed() < directory.range.size()) {
    const uint64_t at = directory.range.begin + cursor.consumed();
    FEEDFS_ASSIGN(const std::string_view fixed, cursor.Take(kEntrySize));
    const std::string entry(fixed);
    const size_t name_size = LittleEndian(entry, 28, 2);
    const size_t extras_size = LittleEndian(entry, 30, 2);
    const size_t rest_size = name_size + extras_size + LittleEndian(entry, 32, 2);
    FEEDFS_ASSIGN(const std::string_view rest, cursor.Take(rest_size));
    if (entry.size() < kEntrySize || !entry.starts_with("PK\1\2") || rest.size() < rest_size)
      return DamagedAt(at, "no entry of its directory is there");
    if (members.size() == kMostMembers) return TooManyMembers();
    RawMember& member = members.emplace_back(
        Describe(entry, rest.substr(0, name_size), rest.substr(name_size, extras_size), parts));
    const Step& step = member.step;
    if (std::max({step.offset, step.length, step.size}) >= kUnknownSize ||
        (member.kind == Kind::kFile &&
         (step.codec == Codec::kStored ? step.length != step.size : step.size == 0 && step.crc != 0))) {
      return DamagedAt(at, fmt::format("the sizes of '{}' make no sense", member.name));
    }
    member.step.offset += directory.shift;
  }
  // Some writers let the count wrap, or stay at its greatest.
  const uint64_t found = directory.zip64 ? members.size() : members.size() & kLongestField;
  if (found != directory.entries && (directory.entries != kLongestField || members.size() < kLongestField)) {
    return DamagedAt(directory.range.end, fmt::format("its directory has {} entries, and should have {}",
                                                      members.size(), directory.entries));
  }
  return members;
}

Result<bool> HasHeader(const RawMember& member, const OpenRange& open) {
  FEEDFS_ASSIGN(const std::string magic, ReadRange(open, {member.step.offset, member.step.offset + 4}));
  return magic.starts_with("PK\3\4");
}

// Members lie in the directory's order, end to end. If 4 GiB are then left over, they belong to the last
// member whose header is where it seems to be. Its size is taken to be the nearest, which its CRC will tell.
Status Unwrap(std::span<RawMember> members, uint64_t end, const OpenRange& open) {
  for (uint64_t next = 0; !members.empty();) {
    for (RawMember& member : members) {
      member.step.offset = next + (member.step.offset - next) % kWrap;
      next = member.step.offset + kLocalHeaderSize + member.step.length;
    }
    if (next + kWrap > end) break;
    size_t found = 0;
    for (size_t lost = members.size(); found + 1 < lost;) {
      const size_t middle = std::midpoint(found, lost);
      FEEDFS_ASSIGN(const bool is_there, HasHeader(members[middle], open));
      (is_there ? found : lost) = middle;
    }
    Step& large = members[found].step;
    large.length += kWrap;
    while (large.size < large.length - large.length / 256) large.size += kWrap;
    next = large.offset;
    members = members.subspan(found);
  }
  return {};
}

// A member is taken to reach to the next, so that one request gets its header and data whatever their sizes.
Status FindExtents(std::vector<RawMember>& members, uint64_t end) {
  std::vector<size_t> order(members.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t i) { return members[i].step.offset; });
  for (const size_t i : order) {
    Step& step = members[i].step;
    const uint64_t least = kLocalHeaderSize + step.length;
    if (step.offset + least > end)
      return DamagedAt(step.offset, fmt::format("'{}' overlaps what follows it", members[i].name));
    step.length = std::min(std::exchange(end, step.offset) - step.offset,
                           least + 2 * kLongestField + kLongestDescriptor);
  }
  return {};
}

Status ReadLink(RawMember& link, const OpenRange& open) {
  FEEDFS_ASSIGN(const std::string stored, ReadRange(open, link.step.stored()));
  Result<std::string> target = Unzip(link.step, stored);
  if (!target.ok())
    return DamagedAt(link.step.offset, fmt::format("the link '{}' cannot be read", link.name));
  link.detail = *std::move(target);
  return {};
}

}  // namespace

Result<std::vector<RawMember>> ReadZipDirectory(uint64_t size, const OpenRange& open,
                                                const std::function<void(ByteRange)>& prefetch,
                                                std::span<const uint64_t> parts) {
  FEEDFS_ASSIGN(const Directory directory, FindDirectory(size, open, parts));
  FEEDFS_ASSIGN(std::vector<RawMember> members,
                ReadEntries(directory, open, directory.is_split ? parts : parts.first(1)));
  if (directory.wraps) FEEDFS_TRY(Unwrap(members, directory.range.begin, open));
  FEEDFS_TRY(FindExtents(members, directory.range.begin));
  std::vector<RawMember*> links;
  for (RawMember& member : members) {
    // A longer one leads nowhere.
    if (member.kind == Kind::kSymbolicLink && member.step.size <= kLongestLink && member.step.length <= kMiB)
      links.push_back(&member);
  }
  for (size_t next = 0, ahead = 0; next < links.size(); ++next) {
    for (; ahead < std::min(links.size(), next + kLinksAtOnce); ++ahead)
      prefetch(links[ahead]->step.stored());
    FEEDFS_TRY(ReadLink(*links[next], open));
  }
  return members;
}

}  // namespace feedfs
