// The checks of labels and annotations.
#include <algorithm>
#include <map>
#include <set>

#include "check/check.h"
#include "check/subject.h"
#include "tables/unicode.h"
#include "views/store/view_gaps.h"

namespace feedfs {
namespace {

// Reports the main files that `has_label` denies, in the parts where over `share` of them have one. A test
// set often has none.
void ReportUnlabelled(Subject& subject, double share, const auto& has_label, std::string_view detail) {
  std::map<std::string_view, std::pair<uint64_t, std::vector<FileId>>> by_part;
  for (FileId file = 0; file < subject.files.size(); ++file) {
    if (!subject.IsMain(file)) continue;
    auto& [having, lacking] = by_part[subject.PartOf(file)];
    has_label(file) ? static_cast<void>(++having) : lacking.push_back(file);
  }
  for (const auto& [part, files] : by_part) {
    const auto& [having, lacking] = files;
    if (static_cast<double>(having) <= share * static_cast<double>(having + lacking.size())) continue;
    for (const FileId file : lacking) subject.Add(Problem::kNoLabel, file, std::string(detail));
  }
}

Status CheckYolo(Subject& subject, FileBytes& bytes) {
  const YoloData& yolo = subject.annotations.yolo;
  FEEDFS_ASSIGN(const std::vector<YoloLabels> parsed, yolo.ReadLabels(subject.files, bytes));
  for (size_t i = 0; i < parsed.size(); ++i) {
    const YoloData::Image& image = yolo.images[i];
    if (!parsed[i].fault.empty())
      subject.findings.push_back(
          {Problem::kBadLabels, std::string(subject.files.paths[image.labels]), parsed[i].fault, image.file});
  }
  for (const FileId file : yolo.without_image)
    subject.Add(Problem::kNoPartner, file, "it is the label file of no image");
  const auto has_label_file = [&](FileId file) {
    const auto image = std::ranges::lower_bound(yolo.images, file, {}, &YoloData::Image::file);
    return image == yolo.images.end() || image->file != file || image->labels != kNoFileId;
  };
  ReportUnlabelled(subject, 0, has_label_file,
                   "it has no label file, so it counts as background; if it is, give it an empty one");
  return {};
}

void CheckAnnotationFiles(Subject& subject) {
  const FileSet& files = subject.files;
  std::vector<bool> is_named(files.size());
  std::map<std::string_view, FileId> described_by;  // By folder.
  for (const AnnotationFile& annotations : subject.annotations.files) {
    const std::string_view own = files.paths[annotations.file];
    for (size_t name = 0; name < annotations.names.size(); ++name) {
      if (const FileId file = annotations.named[name]; file != kNoFileId) {
        is_named[file] = true;
        described_by.emplace(FolderOf(files.paths[file]), annotations.file);
      } else {
        subject.findings.push_back({Problem::kNoFile, std::string(annotations.names[name]),
                                    fmt::format("'{}' names it, and there is no such file", own)});
      }
    }
    for (const AnnotationFile::Object& object : annotations.objects) {
      if (object.row == UINT32_MAX)
        subject.findings.push_back({Problem::kNoFile, std::string(own),
                                    fmt::format("an annotation has the image_id {}, which no image has",
                                                annotations[object.image_id])});
    }
  }
  std::vector<bool> has_row(files.size());
  for (FileId file = 0; file < files.size(); ++file) {
    if (is_named[file]) has_row[subject.groups.lead[file]] = true;
  }
  for (FileId file = 0; file < files.size(); ++file) {
    const auto annotations = described_by.find(FolderOf(files.paths[file]));
    if (annotations != described_by.end() && subject.IsMain(file) && !has_row[file])
      subject.Add(Problem::kNoLabel, file,
                  fmt::format("'{}' does not name it", files.paths[annotations->second]));
  }
}

void CheckTablesOrFolders(Subject& subject) {
  FileSet& files = subject.files;
  // A table may name any file of a sample.
  const auto by_sample = [&](const auto& holds) {
    std::vector<bool> having(files.size());
    for (FileId file = 0; file < files.size(); ++file) {
      if (holds(file)) having[subject.groups.lead[file]] = true;
    }
    return [having = std::move(having)](FileId file) { return having[file]; };
  };
  std::vector<const Column*> columns;
  for (const Column& column : files.columns) {
    if (!IsIn(column.name, Split(kCheckTableHeader, ','))) columns.push_back(&column);
  }
  const auto has_row = [&](FileId file) {
    return std::ranges::any_of(
        columns, [&](const Column* column) { return !(*column)[files.first_row[file]].empty(); });
  };
  const auto has_label = [&](FileId file) { return !subject.LabelsOf(file).empty(); };
  if (files.FindColumn("annotation_id") != nullptr || files.FindColumn("yolo_image") != nullptr) {
    // A picture may show none of the objects.
    ReportUnlabelled(subject, 0, by_sample(has_row), "the table does not name it");
  } else if (subject.labels.label_column() != nullptr) {
    if (subject.annotations.yolo.images.empty())
      ReportUnlabelled(subject, 0, by_sample(has_label), "the table has no label for it");
  } else {
    ReportUnlabelled(subject, kShareThatSetsTheRule, by_sample(has_row), "the table has no row for it");
    const auto is_in_folder = [&](FileId file) {
      return !subject.labels.ClassFolderOf(files.paths[file]).empty();
    };
    if (subject.annotations.files.empty() && columns.empty())
      ReportUnlabelled(subject, 0.5, is_in_folder, "it is in no class folder");
  }
}

// Parts may each have folders of their own: of patients, or of the classes of few-shot learning. Cat and cats
// are rather one class.
bool AreApart(const std::set<std::string_view>& one, const std::set<std::string_view>& other) {
  const auto gist = [](std::string_view name) {
    std::string plain = FoldCase(name);
    std::erase_if(plain, [](char c) { return Has(" _-", c); });
    return plain.substr(0, plain.size() - (plain.ends_with('s') ? 1 : 0));
  };
  std::set<std::string> gists;
  for (const std::string_view name : one) gists.insert(gist(name));
  const auto shared =
      std::ranges::count_if(other, [&](std::string_view name) { return gists.contains(gist(name)); });
  return 2 * static_cast<size_t>(shared) < std::min(one.size(), other.size());
}

}  // namespace

std::vector<std::string_view> Subject::LabelsOf(FileId file) const {
  std::vector<std::string_view> own =
      labels.LabelsOf(file, {.role = files.files[file].role}, files.paths[file]);
  std::erase_if(own, [&](std::string_view label) {
    return labels.label_column() == nullptr ? !MayBeClassFolder(label) : label.empty();
  });
  std::ranges::sort(own);
  own.erase(std::ranges::unique(own).begin(), own.end());
  return own;
}

Status CheckLabels(Subject& subject, FileBytes& bytes) {
  FEEDFS_ASSIGN(const ViewGaps gaps, ViewGaps::Of(*subject.tree.catalog));
  for (const auto& [table, keys] : gaps.stray_rows) {
    for (size_t row = 0; row < keys.size(); ++row)
      subject.findings.push_back({Problem::kNoFile, std::string(keys[row]),
                                  fmt::format("{} has a row for it, and there is no such file", table)});
  }
  for (size_t i = 0; i < gaps.lacking.size(); ++i) {
    if (KindOfFile(gaps.lacking[i]) == subject.groups.main_kind)
      subject.findings.push_back({Problem::kNoLabel, std::string(gaps.lacking[i]),
                                  "it is left out, since it has no value for --layout or --group"});
  }
  CheckAnnotationFiles(subject);
  CheckTablesOrFolders(subject);
  return subject.annotations.yolo.images.empty() ? Status() : CheckYolo(subject, bytes);
}

void FindMissingClasses(Subject& subject) {
  std::map<std::string_view, std::set<std::string_view>> by_part;
  std::map<std::string_view, uint64_t> samples;
  uint64_t total = 0;
  for (FileId file = 0; file < subject.files.size(); ++file) {
    if (!subject.IsMain(file) || subject.PartOf(file).empty()) continue;
    for (const std::string_view label : subject.LabelsOf(file)) {
      by_part[subject.PartOf(file)].insert(label);
      ++samples[label];
      ++total;
    }
  }
  // Captions and measurements are no classes.
  if (2 * samples.size() > total) return;
  for (const auto& [part, own] : by_part) {
    for (const auto& [other, theirs] : by_part) {
      std::vector<std::string_view> lacking;
      std::ranges::set_difference(theirs, own, std::back_inserter(lacking));
      const bool are_apart = subject.labels.label_column() == nullptr && AreApart(own, theirs);
      for (size_t i = 0; i < lacking.size() && !are_apart; ++i)
        subject.findings.push_back({Problem::kMissingClass, fmt::format("{}/{}", part, lacking[i]),
                                    fmt::format("'{}' has no sample of the class '{}'", part, lacking[i])});
    }
  }
}

}  // namespace feedfs
