// A zip is indexed from its directory alone. Each member has a header, a codec and a CRC of its own.
#include "archives/archive_format.h"
#include "archives/archive_names.h"
#include "archives/zip/zip_directory.h"
#include "archives/zip/zip_member.h"

namespace feedfs {
namespace {

// torch.save writes a zip of one folder, with a pickle and a version in it.
bool IsCheckpoint(const std::vector<RawMember>& members) {
  if (members.empty()) return false;
  const std::string folder = members[0].name.substr(0, members[0].name.find('/') + 1);
  const auto has = [&](const char* name) {
    return std::ranges::count(members, folder + name, &RawMember::name) > 0;
  };
  return !folder.empty() && has("data.pkl") && (has("version") || has(".data/version"));
}

class Zip : public ArchiveFormat {
  Status Index(const Scan& scan, ArchiveIndex& index) const override {
    const auto place = [&](ByteRange range) {
      return scan.range.Intersect({scan.range.begin + range.begin, scan.range.begin + range.end});
    };
    const auto prefetch = [&](ByteRange range) {
      scan.fetcher.Prefetch(scan.object, place(range), {.priority = Priority::kReadAhead});
    };
    const auto open = [&](ByteRange range) {
      range = place(range);
      auto stream = std::make_unique<ObjectStream>(scan.fetcher, scan.streams, scan.object, range,
                                                   ObjectStream::Options());
      stream->Expect(range.end);
      return stream;
    };
    std::vector<uint64_t> parts = {0};
    while (scan.object.joining && scan.range.size() == scan.object.size) {
      const uint64_t next = parts.back() + scan.object.joining->PartAt(parts.back()).first.size;
      if (next <= parts.back() || next >= scan.object.size) break;
      parts.push_back(next);
    }
    FEEDFS_ASSIGN(std::vector<RawMember> members, ReadZipDirectory(scan.range.size(), open, prefetch, parts));
    uint64_t nested = 0;
    for (const RawMember& member : members)
      nested += WithoutArchiveExtension(member.name) ? member.step.length : 0;
    scan.progress(Excess(scan.range.size(), nested));
    const bool is_checkpoint = IsCheckpoint(members);
    scan.Record({.members = std::move(members), .complete = true, .is_checkpoint = is_checkpoint}, index);
    return {};
  }

  Result<uint64_t> Locate(Fetcher& fetcher, const ObjectRef& object, const Step& member,
                          Priority priority) const override {
    std::string header;
    FEEDFS_TRY(ReadInto(header, fetcher, object,
                        member.stored().Intersect({0, member.offset + kLocalHeaderSize}),
                        {.priority = priority}));
    FEEDFS_ASSIGN(const uint64_t size, SizeOfLocalHeader(header, member));
    return member.offset + size;
  }
};

}  // namespace

const ArchiveFormat& ZipFormat() {
  static const Zip format;
  return format;
}

}  // namespace feedfs
