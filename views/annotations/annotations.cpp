#include "views/annotations/annotations.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/encoding.h"
#include "base/log.h"
#include "tables/file_names.h"
#include "tables/unicode.h"
#include "views/annotations/resolve_names.h"
#include "views/annotations/row_samples.h"
#include "views/join/key_column.h"

namespace feedfs {
namespace {

constexpr uint64_t kHeadSize = kMiB;
// JSON files are looked into so many at a time, the largest first, until none of a round is COCO.
constexpr size_t kJsonsInRound = 64;

// With no slash, it is for a name at any depth. One that matches a folder takes all below that.
bool MatchesGlob(std::string_view glob, std::string_view path) {
  if (glob.starts_with("**/") && MatchesGlob(glob.substr(3), path)) return true;
  if (glob.ends_with('/')) glob.remove_suffix(1);
  const bool is_for_names = !Has(glob, '/');
  if (glob.starts_with("./")) glob.remove_prefix(1);
  if (glob.starts_with('/')) glob.remove_prefix(1);
  const std::string pattern(glob);
  for (; !path.empty(); path = DirOf(path)) {
    const std::string text(is_for_names ? NameOf(path) : path);
    if (text == pattern || fnmatch(pattern.c_str(), text.c_str(), Has(glob, "**") ? 0 : FNM_PATHNAME) == 0)
      return true;
  }
  return false;
}

// Those that are no sample's own, largest first.
std::vector<FileId> FindJsonFiles(const FileSet& files) {
  std::vector<FileId> jsons;
  for (FileId file = 0; file < files.size(); ++file) {
    const std::string_view extension = ExtensionOf(files.paths[file]);
    if (EqualsIgnoringCase(extension, ".json") && files.files[file].size > 0) jsons.push_back(file);
  }
  if (jsons.empty()) return jsons;
  std::vector<uint64_t> stems;
  for (FileId file = 0; file < files.size(); ++file) {
    if (KindOfFile(files.paths[file]) < kTextKind)
      stems.push_back(HashTo64(NameOf(WithoutFormats(files.paths[file]))) | 1);
  }
  if (stems.empty()) return {};
  const HashChains samples(stems);
  const auto is_sidecar = [&](FileId file) {
    const std::string_view stem = NameOf(WithoutFormats(files.paths[file]));
    return samples.First(HashTo64(stem) | 1) != HashChains::kEnd &&
           (HasDigit(stem) || jsons.size() > kJsonsInRound);
  };
  // A few, such as one for each sequence, share a frame's name by chance.
  if (4 * static_cast<size_t>(std::ranges::count_if(jsons, is_sidecar)) >= stems.size())
    std::erase_if(jsons, is_sidecar);
  std::ranges::stable_sort(jsons, std::greater(), [&](FileId file) { return files.files[file].size; });
  return jsons;
}

class Finder {
 public:
  Finder(FileSet& files, FileBytes& bytes, const Annotations::Options& options)
      : files_(files), bytes_(bytes), options_(options) {}

  Result<std::vector<AnnotationFile>> Run() {
    std::vector<FileId> metadata;
    for (FileId file = 0; file < files_.size(); ++file) {
      const std::string_view name = NameOf(files_.paths[file]);
      if (name == "metadata.csv" || name == "metadata.jsonl") metadata.push_back(file);
    }
    FEEDFS_TRY(TryEach(metadata));
    const std::vector<FileId> jsons = FindJsonFiles(files_);
    for (std::span<const FileId> rest = jsons; !rest.empty();) {
      const size_t before = found_.size();
      const auto round = rest.first(std::min(rest.size(), kJsonsInRound));
      FEEDFS_TRY(TryEach(round));
      rest = rest.subspan(found_.size() > before ? round.size() : rest.size());
    }
    std::ranges::sort(found_, {}, &AnnotationFile::file);
    const std::map<size_t, Status> misplaced = FindMisplaced(files_, found_);
    std::vector<AnnotationFile> sound;
    for (size_t i = 0; i < found_.size(); ++i) {
      FEEDFS_TRY(misplaced.contains(i) ? Excuse(found_[i].file, misplaced.at(i))
                                       : Adopt(sound.emplace_back(std::move(found_[i]))));
    }
    return sound;
  }

 private:
  Status TryEach(std::span<const FileId> candidates) {
    std::vector<FileId> larger;
    FEEDFS_TRY(bytes_.Read(files_, candidates, kHeadSize, [&](size_t i, Result<std::string> head) {
      const FileId file = candidates[i];
      if (head.ok() && IsJson(file) && !MayBeCoco(*head)) return Status();
      if (!head.ok() || head->size() == files_.files[file].size)
        return Excuse(file, Try(file, std::move(head)));
      larger.push_back(file);
      return Status();
    }));
    for (const FileId file : larger)
      FEEDFS_TRY(Excuse(file, Try(file, bytes_.ReadWhole(files_, file, kLargestAnnotationFile))));
    return {};
  }

  bool IsJson(FileId file) const { return EqualsIgnoringCase(ExtensionOf(files_.paths[file]), ".json"); }

  Status Excuse(FileId file, const Status& status) const {
    if (status.ok()) return {};
    if (status.code() != Code::kInvalid) return status.Wrap("cannot read " + files_.Describe(file) + ": ");
    if (options_.on_fault) {
      options_.on_fault(file, status);
      return {};
    }
    if (files_.files[file].role == FileRole::kKept) {
      LogWarning("{} is shown as it is, since it cannot be cut down: {}", files_.Describe(file),
                 status.message());
      return {};
    }
    return InvalidError(
        "cannot cut {} down to the view's files: {}; mend that, or show the file as it is with --keep {}",
        files_.Describe(file), status.message(), ShellQuote(files_.paths[file]));
  }

  Result<std::optional<AnnotationFile>> Parse(FileId file, std::string text) {
    if (IsJson(file)) return ParseCoco(std::move(text));
    if (files_.paths[file].ends_with(".jsonl")) return ParseMetadataLines(std::move(text));
    if (!names_) names_.emplace(files_);
    return ParseMetadataCsv(
        std::move(text), {std::string(files_.paths[file]),
                          [&](std::string_view cell) { return names_->NamingOf(cell); }, IsFileNameColumn});
  }

  Status Try(FileId file, Result<std::string> bytes) {
    FEEDFS_TRY(bytes.status());
    bytes = DecodeText(*bytes, options_.encoding).Wrap("", ", unless --encoding names another encoding");
    FEEDFS_TRY(bytes.status());
    FEEDFS_ASSIGN(std::optional<AnnotationFile> annotations, Parse(file, *std::move(bytes)));
    if (!annotations) return {};
    annotations->file = file;
    if (!resolver_) resolver_.emplace(files_);
    FEEDFS_TRY(resolver_->Resolve(*annotations));
    const auto lost = static_cast<size_t>(std::ranges::count(annotations->named, kNoFileId));
    const bool is_known =
        annotations->is_beside_files || annotations->format == AnnotationFile::Format::kCoco;
    // In any other table, a few numbers match by chance.
    if (!is_known && 2 * lost >= annotations->names.size()) return {};
    if (lost == annotations->names.size()) {
      LogInfo("{} names no file of the source, so it is shown as it is", files_.Describe(file));
      files_.files[file].role = FileRole::kKept;
      return {};
    }
    found_.push_back(*std::move(annotations));
    return {};
  }

  Status Adopt(const AnnotationFile& annotations) {
    files_.files[annotations.file].role = FileRole::kAnnotation;
    for (uint32_t row = 0; row < annotations.rows.size(); ++row) {
      if (const auto named = annotations.NamedBy(row); !named.empty() && named.front() != kNoFileId)
        files_.files[named.front()].is_annotated = true;
    }
    const std::string_view base = annotations.columns.front().base;
    if (IsInOtherPart(base, files_.paths[annotations.file]))
      LogInfo("{} is taken to be about the files of {}", files_.Describe(annotations.file), Quoted(base));
    return JoinFilesOfRows(annotations, files_);
  }

  FileSet& files_;
  FileBytes& bytes_;
  const Annotations::Options& options_;
  std::optional<FileNames> names_;
  std::optional<NameResolver> resolver_;
  std::vector<AnnotationFile> found_;
};

}  // namespace

Status MarkKept(FileSet& files, const Recipe& recipe, bool is_refresh) {
  for (const std::string& glob : recipe.keep) {
    bool any = false;
    for (FileId file = 0; file < files.size(); ++file) {
      if (!MatchesGlob(glob, files.paths[file])) continue;
      files.files[file].role = FileRole::kKept;
      any = true;
    }
    if (any) continue;
    const std::string cause = fmt::format("--keep {} matches no file", ShellQuote(glob));
    if (!is_refresh)
      return InvalidError(cause +
                          "; give a name such as classes.txt, or a path in the source such as 'meta/*'");
    LogWarning(cause);
  }
  return {};
}

Result<Annotations> Annotations::Find(FileSet& files, FileBytes& bytes, const Options& options) {
  // What was an annotation in a view may describe nothing here.
  bool had_label_files = false;
  for (FileId file = 0; file < files.size(); ++file) {
    if (files.files[file].role != FileRole::kAnnotation) continue;
    had_label_files |= files.paths[file].ends_with(".txt");
    if (!options.only_yolo) files.files[file].role = FileRole::kSample;
  }
  Annotations found;
  FEEDFS_ASSIGN(found.yolo, YoloData::Find(files, bytes, had_label_files, options.class_names));
  if (options.only_yolo) return found;
  FEEDFS_ASSIGN(found.files, Finder(files, bytes, options).Run());
  return found;
}

}  // namespace feedfs
