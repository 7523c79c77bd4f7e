// The checks that read every file.
#include <algorithm>

#include "catalog/file_identity.h"
#include "check/subject.h"
#include "dataset/bulk_reader.h"
#include "learn/images/image.h"
#include "tables/file_names.h"
#include "tables/unicode.h"
#include "views/groups/file_roles.h"

namespace feedfs {
namespace {

bool IsCheckedAsImage(std::string_view name) {
  static const std::vector<std::string_view> undecoded = Split(".avif .heic .jp2 .jxl .pbm", ' ');
  return IsNamedAsImage(name) || IsIn(ToLower(ExtensionOf(name)), undecoded);
}

// Of identical files, the one to keep has the least: results on a test set should stay comparable.
int RankOfPart(std::string_view name) {
  const std::string_view part = PartName::Of(name).part;
  return part == "test" ? 0 : part == "val" ? 1 : 2;
}

Result<Hash128> IdentityOf(const Subject& subject, FileId file) {
  const Catalog& catalog = *subject.tree.catalog;
  FEEDFS_ASSIGN(const Entry entry, catalog.Get(subject.files.files[file].entry));
  return IdentifyFile(catalog, subject.tree.origins, entry, subject.files.paths[file]);
}

Status JudgeCopies(Subject& subject, std::vector<FileId> copies) {
  std::ranges::stable_sort(copies, {}, [&](FileId file) {
    return std::pair(!subject.IsMain(file), RankOfPart(subject.PartOf(file)));
  });
  // Files that only accompany samples may be alike.
  if (!subject.IsMain(copies.front())) return {};
  // A layout shows one file under each of its labels.
  std::set<std::pair<Hash128, std::string_view>> seen;
  std::vector<FileId> distinct;
  for (const FileId file : copies) {
    FEEDFS_ASSIGN(const Hash128 identity, IdentityOf(subject, file));
    if (seen.emplace(identity, subject.PartOf(file)).second) distinct.push_back(file);
  }
  const FileId kept = distinct.front();
  const auto problem_of = [&](FileId one, FileId other) {
    return subject.PartOf(one) == subject.PartOf(other) ? Problem::kDuplicate : Problem::kLeak;
  };
  const std::vector<std::string_view> labels = subject.LabelsOf(kept);
  std::optional<FileId> rival;
  for (const FileId file : std::span(distinct).subspan(1)) {
    const std::vector<std::string_view> own = subject.LabelsOf(file);
    const bool differs = own != labels && !own.empty() && !labels.empty();
    if (differs && !rival) rival = file;
    subject.Add(problem_of(file, kept), file,
                fmt::format("it is identical to '{}'{}", subject.files.paths[kept],
                            differs ? ", which has another label" : ""));
    subject.findings.back().spoils_sample = subject.groups.lead[file] != kept;
  }
  // Nothing tells which label is right.
  if (rival)
    subject.Add(problem_of(kept, *rival), kept,
                fmt::format("it is identical to '{}', which has another label", subject.files.paths[*rival]));
  return {};
}

// How many words of its path name an annotation. Of a photograph that stands alone, "mask" is rather its
// class.
int AnnotationWordsOf(const Subject& subject, FileId file) {
  const std::string_view path = subject.files.paths[file];
  const Roles roles = Roles::Of(WithoutFormats(path), subject.groups.masks_are_class);
  const bool is_photograph =
      EqualsIgnoringCase(ExtensionOf(path), ".jpg") || EqualsIgnoringCase(ExtensionOf(path), ".jpeg");
  return roles.annotations - (is_photograph && subject.IsMain(file) ? roles.plain : 0);
}

Status FindCopies(Subject& subject, std::vector<std::pair<Hash128, FileId>> hashes) {
  const DefaultGroups& groups = subject.groups;
  std::erase_if(hashes, [&](const auto& item) {
    return item.first == Hash128() || !subject.files.files[item.second].is_sample() ||
           KindOfFile(subject.files.paths[item.second]) != groups.main_kind || groups.main_kind == kChunkKind;
  });
  // Blank masks are no copies of a sample. A whole dataset may lie in a folder called masks.
  int fewest = INT_MAX;
  for (size_t i = 0; i < hashes.size() && fewest > 0; ++i)
    fewest = std::min(fewest, AnnotationWordsOf(subject, hashes[i].second));
  std::ranges::sort(hashes);
  for (size_t begin = 0, end = 0; begin < hashes.size(); begin = end) {
    std::vector<FileId> copies;
    for (; end < hashes.size() && hashes[end].first == hashes[begin].first; ++end)
      copies.push_back(hashes[end].second);
    if (copies.size() > 1)
      std::erase_if(copies, [&](FileId file) { return AnnotationWordsOf(subject, file) > fewest; });
    if (copies.size() > 1) FEEDFS_TRY(JudgeCopies(subject, std::move(copies)));
  }
  return {};
}

}  // namespace

Result<uint64_t> CheckContents(Subject& subject, const DatasetConfig& config) {
  std::vector<EntryId> entries;
  std::vector<std::pair<Hash128, FileId>> hashes;  // Those of files with a fault stay 0.
  uint64_t total = 0;
  for (FileId file = 0; file < subject.files.size(); ++file) {
    if (subject.is_stale[file] || subject.files.files[file].size == 0) continue;
    entries.push_back(subject.files.files[file].entry);
    hashes.emplace_back(Hash128(), file);
    total += subject.files.files[file].size;
  }
  FEEDFS_ASSIGN(const auto reader, BulkReader::Start(subject.tree, config));
  Mutex mutex;
  const auto check = [&](size_t i, const Entry& file) -> Status {
    const bool is_image = IsCheckedAsImage(file.name) && file.size <= kLargestImageFile;
    std::string bytes;
    const Result<Hash128> hash = reader->Hash(file, is_image ? &bytes : nullptr);
    // An outage says nothing of the file.
    if (hash.status().transient() || (!hash.ok() && config.source_options.offline))
      return hash.status().Wrap("cannot read " + subject.files.Describe(hashes[i].second) + ": ");
    const Status fault = hash.ok() && is_image ? CheckImage(bytes) : hash.status();
    if (fault.ok()) {
      hashes[i].first = *hash;
      return {};
    }
    const Lock lock(mutex);
    subject.Add(hash.ok()                      ? Problem::kBadImage
                : fault.code() == Code::kStale ? Problem::kChanged
                                               : Problem::kUnreadable,
                hashes[i].second, fault.message());
    return {};
  };
  FEEDFS_TRY(reader->ForEach(entries, UINT64_MAX, "checking", check));
  FEEDFS_TRY(FindCopies(subject, std::move(hashes)));
  return total;
}

}  // namespace feedfs
