#include "views/annotations/place_annotations.h"

#include <algorithm>
#include <map>

#include "base/log.h"
#include "tables/file_names.h"
#include "tables/unicode.h"
#include "views/annotations/place_yolo.h"

namespace feedfs {
namespace {

class Cutter {
 public:
  explicit Cutter(PlacedFiles& placed) : placed_(placed), files_(placed.files()) {}

  void Distribute(const AnnotationFile& from) {
    const bool has_parts = HasParts(from);
    std::optional<uint32_t> first_lost;
    uint64_t lost = 0;
    uint64_t torn = 0;
    for (uint32_t row = 0; row < from.rows.size(); ++row) {
      const std::span<const FileId> named = from.NamedBy(row);
      if (const auto absent = std::ranges::find(named, kNoFileId); absent != named.end()) {
        if (lost++ == 0) first_lost = &*absent - from.named.data();
      } else if (!named.empty() && !AddRow(from, row, named, has_parts)) {
        torn += std::ranges::any_of(named, [&](FileId file) { return !placed_.Of(file).empty(); }) ? 1 : 0;
      }
    }
    if (first_lost) {
      LogWarning("{}: left out {} with no file, such as {}", files_.Describe(from.file),
                 FormatCount(lost, "row"), Quoted(from.names[*first_lost]));
    }
    if (torn > 0)
      LogWarning("{}: left out {} of whose files no part has all", files_.Describe(from.file),
                 FormatCount(torn, "row"));
  }

  Status Write() {
    for (const auto& [path, target] : targets_) FEEDFS_TRY(Write(path, target));
    return {};
  }

 private:
  struct Rows {
    const AnnotationFile* from;
    std::vector<uint32_t> rows;
    std::vector<uint32_t> samples;  // For each of their names.
  };
  // A file of the view.
  struct Target {
    std::string_view root;  // Of its part.
    std::map<uint8_t, std::string_view>
        common;  // For each column of names, the folder that all its samples are in.
    std::vector<Rows> sources;
  };

  // Whether it is shown once for each part. A source's own parts have their annotations already.
  bool HasParts(const AnnotationFile& from) const {
    if (!placed_.split_parts().empty() || !placed_.has_layout() || from.is_beside_files)
      return !placed_.split_parts().empty() || placed_.has_layout();
    std::set<std::string_view> parts;
    for (size_t name = 0; name < from.named.size(); ++name) {
      const FileId file = from.named[name];
      if (file == kNoFileId || from.column_of_name[name] != 0) continue;
      for (const uint32_t sample : placed_.Of(file)) parts.insert(placed_.PartOf(sample).name);
    }
    return parts.size() > 1;
  }

  // What has become of the source's `folder`, for samples that are now in `common`, in the part at `root`.
  std::string Follow(std::string_view folder, std::string_view root, std::string_view common) const {
    if (placed_.split_parts().empty() && common.starts_with(folder) && folder.size() >= root.size())
      return std::string(folder);
    return std::string(CommonFolder(common, fmt::format("{}{}", root, folder)));
  }

  std::string PathFor(const AnnotationFile& from, const PlacedFiles::Part& part,
                      std::string_view common) const {
    const std::string_view own = files_.paths[from.file];
    if (from.is_beside_files || from.columns.front().base.starts_with(FolderOf(own)))
      return Follow(FolderOf(own), part.root, common).append(NameOf(own));
    const bool is_on_top =
        placed_.split_parts().empty() ? std::ranges::count(part.root, '/') <= 1 : placed_.has_parts_on_top();
    return is_on_top ? fmt::format("{}{}", part.root, own)
                     : fmt::format("{}{}/{}", FolderOf(own), part.name, NameOf(own));
  }

  // Once for each path of its first file, with the nearest paths of the others. Returns whether it is shown
  // at all.
  bool AddRow(const AnnotationFile& from, uint32_t row, std::span<const FileId> named, bool has_parts) {
    bool is_shown = false;
    for (const uint32_t first : placed_.Of(named.front())) {
      const PlacedFiles::Part part = has_parts ? placed_.PartOf(first) : PlacedFiles::Part();
      std::vector<uint32_t> samples = {first};
      std::string_view common = FolderOf(placed_.PathOf(first));
      for (const FileId file : named.subspan(1)) {
        const std::span<const uint32_t> copies = placed_.Of(file);
        const auto nearest = std::ranges::max_element(
            copies, {}, [&](uint32_t copy) { return CommonFolder(common, placed_.PathOf(copy)).size(); });
        if (nearest == copies.end() ||
            (!placed_.split_parts().empty() && placed_.PartOf(*nearest).name != part.name))
          break;
        samples.push_back(*nearest);
        common = CommonFolder(common, placed_.PathOf(*nearest));
      }
      if (samples.size() < named.size()) continue;
      is_shown = true;
      Target& target = targets_.try_emplace(PathFor(from, part, common), Target{part.root}).first->second;
      if (target.sources.empty() || target.sources.back().from != &from) target.sources.push_back({&from});
      Rows& rows = target.sources.back();
      // An image has one id, and so one entry.
      if (from.format == AnnotationFile::Format::kCoco && !rows.rows.empty() && rows.rows.back() == row)
        continue;
      rows.rows.push_back(row);
      rows.samples.insert(rows.samples.end(), samples.begin(), samples.end());
      for (size_t i = 0; i < samples.size(); ++i) {
        const std::string_view path = placed_.PathOf(samples[i]);
        std::string_view& folder =
            target.common.try_emplace(from.column_of_name[from.rows[row].first_name + i], path).first->second;
        folder = CommonFolder(folder, path);
      }
    }
    return is_shown;
  }

  static bool IsWhole(const Excerpt& excerpt) {
    const AnnotationFile& from = *excerpt.from;
    bool is_whole = excerpt.rows.size() == from.rows.size() &&
                    std::ranges::adjacent_find(excerpt.rows) == excerpt.rows.end() &&
                    std::ranges::count(from.objects, UINT32_MAX, &AnnotationFile::Object::row) == 0;
    for (size_t name = 0; name < from.names.size() && is_whole; ++name)
      is_whole = excerpt.names[name] == from.names[name];
    return is_whole;
  }

  Status Write(const std::string& path, const Target& target) {
    const AnnotationFile& first = *target.sources.front().from;
    std::map<uint8_t, std::string> bases;
    for (const auto& [column, common] : target.common) {
      const std::string_view old =
          column < first.columns.size() ? std::string_view(first.columns[column].base) : "";
      bases[column] =
          first.is_beside_files ? std::string(CommonFolder(path, common)) : Follow(old, target.root, common);
    }
    std::vector<Excerpt> excerpts;
    for (const auto& [from, rows, samples] : target.sources) {
      Excerpt& excerpt = excerpts.emplace_back(Excerpt{from, rows});
      for (const uint32_t row : rows) {
        for (uint32_t number = from->rows[row].first_name; number < from->EndOfNames(row); ++number) {
          const uint8_t column = from->column_of_name[number];
          const std::string_view name =
              placed_.PathOf(samples[excerpt.names.size()]).substr(bases[column].size());
          excerpt.names.Add(from->columns[column].omits_extensions ? WithoutExtension(name) : name);
        }
      }
    }
    if (excerpts.size() == 1 && IsWhole(excerpts.front()))
      return placed_.Add(path, first.file, FileRole::kAnnotation);
    const Result<CutText> cut = JoinExcerpts(excerpts);
    if (!cut.ok() && excerpts.size() == 1)
      return cut.status().Wrap("cannot write " + Quoted(path) + ": ", "; give another --layout");
    const std::string both = fmt::format("{} and {}", files_.Describe(first.file),
                                         files_.Describe(target.sources.back().from->file));
    FEEDFS_TRY(cut.status().Wrap(fmt::format("cannot join {} into {}: ", both, Quoted(path)),
                                 "; keep them apart with FOLDER=SOURCE or --layout"));
    if (cut->has_new_ids)
      LogWarning("{} joins {}, whose ids overlap; those of the later ones are new", Quoted(path), both);
    if (first.format == AnnotationFile::Format::kCoco)
      LogInfo("{} has {}, named from {}", Quoted(path), FormatCount(CountRows(excerpts), "image"),
              bases[0].empty() ? "the top" : Quoted(bases[0]));
    return placed_.AddInline(path, first.file, cut->text);
  }

  static uint64_t CountRows(std::span<const Excerpt> excerpts) {
    uint64_t rows = 0;
    for (const Excerpt& excerpt : excerpts) rows += excerpt.rows.size();
    return rows;
  }

  PlacedFiles& placed_;
  const FileSet& files_;
  std::map<std::string, Target> targets_;
};

Status PlaceKeptFiles(PlacedFiles& placed) {
  const FileSet& files = placed.files();
  const std::set<std::string> folders =
      placed.has_parts_on_top() ? placed.top_folders() : std::set<std::string>{""};
  for (FileId file = 0; file < files.size(); ++file) {
    if (files.files[file].role != FileRole::kKept && !placed.IsWantedAsItIs(file)) continue;
    for (const std::string& folder : folders)
      FEEDFS_TRY(placed.Add(folder + std::string(files.paths[file]), file, FileRole::kKept));
  }
  return {};
}

}  // namespace

Status PlaceAnnotations(const Annotations& annotations, PlacedFiles& placed) {
  if (placed.samples() == 0) return {};
  Cutter cutter(placed);
  for (const AnnotationFile& from : annotations.files) cutter.Distribute(from);
  FEEDFS_TRY(cutter.Write());
  FEEDFS_TRY(PlaceYoloFiles(annotations.yolo, placed));
  FEEDFS_TRY(PlaceKeptFiles(placed));
  return placed.Finish();
}

}  // namespace feedfs
