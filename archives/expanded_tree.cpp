#include "archives/expanded_tree.h"

#include "archives/archive_names.h"
#include "base/log.h"

namespace feedfs {
namespace {

// Each file counts for a round trip's worth too.
constexpr uint64_t kMostCompared = kGiB;
constexpr uint64_t kCostOfComparing = 64 * kKiB;
constexpr uint64_t kComparedAtOnce = 8 * kMiB;

LeftOut ReasonFor(Omission why) {
  switch (why) {
    case Omission::kEscapes:
      return LeftOut::kUnspellable;
    case Omission::kReplaced:
      return LeftOut::kDuplicate;
    case Omission::kNoFile:
      return LeftOut::kUnreadable;
    case Omission::kShadowed:
      return LeftOut::kShadowed;
    case Omission::kDamaged:
      break;
  }
  return LeftOut::kDamaged;
}

}  // namespace

Result<std::unique_ptr<ExpandedTree>> ExpandedTree::Create(Fd scratch, const Fd& result, bool keep_junk) {
  std::unique_ptr<ExpandedTree> tree(new ExpandedTree(std::move(scratch), keep_junk));
  FEEDFS_ASSIGN(tree->writer_, CatalogWriter::Create(result));
  return tree;
}

Status ExpandedTree::Add(std::string_view path, const Entry& file) {
  if (LooksLikeOtherArchive(path)) unexpanded_.Add({1, file.size, std::string(path)});
  return spool_.AddFile(path, file);
}

Status ExpandedTree::Add(const Entry& archive, const Expander::Contents& contents) {
  for (const SeekPoints& points : contents.points) FEEDFS_TRY(writer_->AddSeekPoints(points));
  for (const auto& [why, path] : contents.omitted) FEEDFS_TRY(writer_->AddLeftOut(ReasonFor(why), path));
  for (const Expander::Contents::File& file : contents.files) {
    const std::string_view bare =
        std::string_view(file.path).substr(0, file.path.size() - (file.member.empty() ? 1 : 0));
    FEEDFS_TRY(!IsSpellablePath(bare) ? writer_->AddLeftOut(LeftOut::kUnspellable, file.path)
                                      : Add(file.path, {.size = file.size,
                                                        .mtime_ns = file.mtime_ns,
                                                        .version = archive.version,
                                                        .origin = archive.origin,
                                                        .key = archive.key,
                                                        .member = file.member}));
  }
  return {};
}

Result<bool> ExpandedTree::AreEqual(const Catalog& from, const Entry& a, const Entry& b,
                                    MemberReader& reader) {
  compared_ += a.size + kCostOfComparing;
  if (a.size != b.size) return false;
  if (compared_ > kMostCompared)
    return InvalidError("too many files share paths for the limit of " + FormatSize(kMostCompared) +
                        "; give --expand=folders");
  const FindSeekPoints find_points = [&](uint64_t id) { return writer_->SeekPointsOf(id); };
  const Location first = from.Locate(a, "", find_points);
  const Location second = from.Locate(b, "", find_points);
  for (uint64_t at = 0; at < a.size; at += kComparedAtOnce) {
    const ByteRange range{at, std::min(a.size, at + kComparedAtOnce)};
    FEEDFS_ASSIGN(const std::string bytes, reader.Read(first, range));
    FEEDFS_ASSIGN(const std::string others, reader.Read(second, range));
    if (bytes != others) return false;
  }
  return true;
}

Status ExpandedTree::Finish(const Catalog& from, const std::vector<Origin>& origins, MemberReader& reader) {
  const auto settle = [&](std::string_view path, const Entry& earlier, const Entry& later) -> Status {
    const Result<bool> equal = AreEqual(from, earlier, later, reader);
    if (equal.ok() && *equal) return writer_->AddLeftOut(LeftOut::kDuplicate, path);
    const auto where = [](const Entry& file) {
      return fmt::format("{}{}", file.member.empty() ? "" : "a member of ", file.key);
    };
    const std::string clash = fmt::format("{} and {} would both be '{}'", where(earlier), where(later), path);
    if (!equal.ok()) return equal.status().Wrap(clash + ", and cannot be compared: ");
    return InvalidError(clash + "; give --expand=folders, which keeps archives apart");
  };
  FEEDFS_TRY(spool_.WriteTo(*writer_, settle));
  if (unexpanded_.count > 0) {
    LogWarning(
        "not expanded: '{}'{}; --expand takes tar and zip files, whole or with all their parts side by side",
        unexpanded_.example,
        unexpanded_.count > 1 ? " and " + FormatCount(unexpanded_.count - 1, "other file") : "");
  }
  return writer_->Finish(
      {.source = from.info().source, .origins = origins, .listed_at = from.info().listed_at});
}

}  // namespace feedfs
