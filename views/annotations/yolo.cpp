#include "views/annotations/yolo.h"

#include <algorithm>
#include <set>

#include "base/encoding.h"
#include "base/log.h"
#include "tables/file_names.h"
#include "tables/unicode.h"
#include "views/annotations/yolo_parts.h"
#include "views/path_index.h"

namespace feedfs {
namespace {

constexpr uint64_t kLargestLabelFile = 64 * kMiB;
constexpr size_t kMostYamls = 256;
constexpr std::string_view kKeyColumn = "yolo_image";

// With the last folder that is called `from` called `to`.
std::string WithFolder(std::string_view path, std::string_view from, std::string_view to) {
  std::string changed = fmt::format("/{}", path);
  if (const size_t at = changed.rfind(fmt::format("/{}/", from)); at != std::string::npos)
    changed.replace(at + 1, from.size(), to);
  return changed.substr(1);
}

// `names` may be empty.
YoloData::Labels ParseLabelFile(std::string_view bytes, const ClassNames& names) {
  const Result<std::string> text = DecodeText(bytes);
  if (!text.ok()) return {.fault = text.status().message()};
  YoloData::Labels parsed;
  std::set<uint64_t> classes;
  size_t number = 0;
  for (std::string_view line : Split(*text, '\n')) {
    ++number;
    if ((line = Trim(line)).empty()) continue;
    const std::string_view first = line.substr(0, line.find_first_of(" \t"));
    const auto [whole, fraction] = SplitAt(first, '.');
    const std::optional<uint64_t> id = HasOnly(fraction, "0") ? ParseUnsigned(whole) : std::nullopt;
    const bool is_sound = id && first != line && HasOnly(line, "0123456789.eE+- \t");
    if (is_sound) classes.insert(*id);
    if (!parsed.fault.empty() || (is_sound && (names.empty() || names.contains(*id)))) continue;
    parsed.fault = is_sound ? fmt::format("line {} has the class {}, which has no name", number, *id)
                            : fmt::format("line {} is not the number of a class and then its place", number);
  }
  for (const uint64_t id : classes)
    parsed.labels.push_back(names.contains(id) ? names.at(id) : std::to_string(id));
  return parsed;
}

Result<std::vector<YoloData::Labels>> ReadLabelFiles(const FileSet& files, FileBytes& bytes,
                                                     const std::vector<FileId>& wanted,
                                                     const auto& names_for) {
  std::vector<YoloData::Labels> parsed(wanted.size());
  FEEDFS_TRY(bytes.Read(files, wanted, kLargestLabelFile, [&](size_t i, const Result<std::string>& text) {
    if (text.ok()) parsed[i] = ParseLabelFile(*text, names_for(i));
    return text.status().Wrap("cannot read " + files.Describe(wanted[i]) + ": ");
  }));
  const auto is_faulty = [](const YoloData::Labels& file) { return !file.fault.empty(); };
  if (const auto first = std::ranges::find_if(parsed, is_faulty); first != parsed.end()) {
    LogWarning("there are faults in {}, such as {}: {}",
               FormatCount(std::ranges::count_if(parsed, is_faulty), "label file"),
               files.Describe(wanted[first - parsed.begin()]), first->fault);
  }
  return parsed;
}

// Those that name classes, the likeliest first.
Result<std::vector<YoloData::Dataset>> ReadYamls(const FileSet& files, FileBytes& bytes,
                                                 std::vector<FileId> yamls) {
  const auto rank = [&](FileId file) {
    const std::string_view stem = NameOf(WithoutExtension(files.paths[file]));
    return std::tuple(std::ranges::count(files.paths[file], '/'), stem != "data", stem != "dataset");
  };
  std::ranges::stable_sort(yamls, {}, rank);
  yamls.resize(std::min(yamls.size(), kMostYamls));
  std::vector<YoloData::Dataset> found(yamls.size());
  FEEDFS_TRY(bytes.Read(files, yamls, DataYaml::kLargest, [&](size_t i, Result<std::string> text) {
    const std::string cause = "cannot read " + files.Describe(yamls[i]) + ": ";
    if (!text.ok()) return text.status().Wrap(cause);
    if (!Has(*text, "names") && !Has(*text, '\0')) return Status();
    text = DecodeText(*text);
    Result<std::optional<DataYaml>> yaml = text.ok() ? DataYaml::Parse(*std::move(text)) : text.status();
    const bool is_kept = files.files[yamls[i]].role == FileRole::kKept;
    if (yaml.ok() && *yaml) found[i] = {yamls[i], **std::move(yaml), is_kept};
    return is_kept ? Status()
                   : yaml.status().Wrap(cause, "; mend that, or show the file as it is with --keep " +
                                                   ShellQuote(files.paths[yamls[i]]));
  }));
  std::erase_if(found, [](const YoloData::Dataset& dataset) { return dataset.file == kNoFileId; });
  return found;
}

std::vector<FileId> YamlsOf(const FileSet& files) {
  std::vector<FileId> yamls;
  for (FileId file = 0; file < files.size(); ++file) {
    if (IsNamedAsYaml(files.paths[file]) && files.files[file].size <= DataYaml::kLargest)
      yamls.push_back(file);
  }
  return yamls;
}

// The nearest above the image, in its own source if that has one. A copy that --keep has left in a part comes
// last.
std::optional<uint32_t> DatasetOf(const FileSet& files, const std::vector<YoloData::Dataset>& datasets,
                                  FileId image) {
  const auto fit = [&](const YoloData::Dataset& dataset) {
    const std::string_view folder = FolderOf(files.paths[dataset.file]);
    return std::tuple(files.paths[image].starts_with(folder),
                      files.files[dataset.file].input == files.files[image].input, !dataset.is_kept,
                      folder.size());
  };
  const auto best = std::ranges::max_element(datasets, {}, fit);
  if (!std::get<0>(fit(*best)) && datasets.size() > 1) return std::nullopt;
  return best - datasets.begin();
}

}  // namespace

std::string YoloLabelPathOf(std::string_view path) {
  return WithFolder(WithoutExtension(path), "images", "labels") + ".txt";
}

Result<YoloData> YoloData::Find(FileSet& files, FileBytes& bytes, bool is_known,
                                const std::optional<ClassNames>& given) {
  const std::vector<FileId> yamls = YamlsOf(files);
  is_known |= given || files.FindColumn(kKeyColumn) != nullptr;
  if (yamls.empty() && !is_known) return YoloData();

  YoloData data;
  const PathIndex index(files);
  for (FileId file = 0; file < files.size(); ++file) {
    if (files.files[file].is_sample() && KindOfFile(files.paths[file]) == kPictureKind)
      data.images.push_back({file, index.Find(YoloLabelPathOf(files.paths[file]), file).value_or(kNoFileId)});
  }
  const auto is_labelled = [](const Image& image) { return image.labels != kNoFileId; };
  if (std::ranges::none_of(data.images, is_labelled)) return YoloData();
  FEEDFS_ASSIGN(data.datasets, ReadYamls(files, bytes, yamls));
  if (data.datasets.empty() && !is_known) return YoloData();
  const bool has_yaml = !data.datasets.empty();
  if (!has_yaml) data.datasets.emplace_back();
  for (Dataset& dataset : data.datasets) dataset.yaml.names = given.value_or(dataset.yaml.names);
  std::erase_if(data.images, [&](Image& image) {
    const std::optional<uint32_t> dataset = has_yaml ? DatasetOf(files, data.datasets, image.file) : 0;
    image.dataset = dataset.value_or(0);
    return !dataset;
  });

  std::set<std::string_view> label_folders;
  std::vector<bool> is_used(files.size());
  for (const Image& image : data.images) {
    if (!is_labelled(image)) continue;
    is_used[image.labels] = true;
    files.files[image.labels].role = FileRole::kAnnotation;
    if (FolderOf(files.paths[image.labels]) != FolderOf(files.paths[image.file]))
      label_folders.insert(FolderOf(files.paths[image.labels]));
  }
  for (FileId file = 0; file < files.size(); ++file) {
    const std::string_view path = files.paths[file];
    if (is_used[file] || files.files[file].role == FileRole::kKept || !path.ends_with(".txt") ||
        !label_folders.contains(FolderOf(path)))
      continue;
    files.files[file].role = NameOf(path) == "classes.txt" ? FileRole::kKept : FileRole::kAnnotation;
    if (files.files[file].role == FileRole::kAnnotation) data.without_image.push_back(file);
  }
  for (uint32_t number = 0; has_yaml && number < data.datasets.size(); ++number) {
    const bool has_images =
        std::ranges::any_of(data.images, [&](const Image& image) { return image.dataset == number; });
    files.files[data.datasets[number].file].role =
        has_images && !data.datasets[number].is_kept ? FileRole::kAnnotation : FileRole::kKept;
    if (has_images) FEEDFS_TRY(FindYoloParts(files, index, bytes, number, data));
  }
  return data;
}

Result<std::vector<YoloData::Labels>> YoloData::ReadLabels(const FileSet& files, FileBytes& bytes) const {
  std::vector<const Image*> labelled;
  std::vector<FileId> wanted;
  for (const Image& image : images) {
    if (image.labels == kNoFileId) continue;
    labelled.push_back(&image);
    wanted.push_back(image.labels);
  }
  FEEDFS_ASSIGN(std::vector<Labels> parsed,
                ReadLabelFiles(files, bytes, wanted, [&](size_t i) -> const ClassNames& {
                  return datasets[labelled[i]->dataset].yaml.names;
                }));
  for (size_t i = 0; i < parsed.size(); ++i) parsed[i].image = labelled[i]->file;
  return parsed;
}

Status YoloData::AddLabels(FileSet& files, FileBytes& bytes) const {
  FEEDFS_ASSIGN(const std::vector<Labels> parsed, ReadLabels(files, bytes));
  Column column("label");
  std::vector<RowId> old_rows;
  const std::vector<std::string> none = {""};
  size_t next = 0;
  for (FileId file = 0; file < files.size(); ++file) {
    const Labels* own = next < parsed.size() && parsed[next].image == file ? &parsed[next++] : nullptr;
    for (RowId row = files.first_row[file]; row < files.first_row[file + 1]; ++row) {
      for (const std::string& label : own == nullptr || own->labels.empty() ? none : own->labels) {
        old_rows.push_back(row);
        column.value_of_row.push_back(column.AddValue(label));
      }
    }
  }
  FEEDFS_TRY(CheckRows(old_rows.size(), files.columns.size() + 1));
  files.RepeatRows(old_rows);
  files.columns.push_back(std::move(column));
  return {};
}

Result<Table> YoloTableOf(const FileSet& folder, FileBytes& bytes,
                          const std::function<std::optional<ClassNames>()>& find_names) {
  std::vector<FileId> wanted;
  std::optional<FileId> list;
  bool has_label_folder = false;
  for (FileId file = 0; file < folder.size(); ++file) {
    const std::string_view path = folder.paths[file];
    if (NameOf(path) == "classes.txt") list = file;
    if (!path.ends_with(".txt") || list == file) continue;
    wanted.push_back(file);
    has_label_folder |= WithFolder(path, "labels", "images") != path;
  }
  std::erase_if(wanted, [&](FileId file) {
    return has_label_folder && WithFolder(folder.paths[file], "labels", "images") == folder.paths[file];
  });
  FEEDFS_ASSIGN(const std::vector<YoloData::Dataset> yamls, ReadYamls(folder, bytes, YamlsOf(folder)));
  std::optional<ClassNames> names;
  if (!yamls.empty()) names = yamls.front().yaml.names;
  if (!names && list) {
    FEEDFS_ASSIGN(const std::string listed, bytes.ReadWhole(folder, *list, DataYaml::kLargest));
    FEEDFS_ASSIGN(const std::string text, DecodeText(listed).Wrap("cannot read its classes.txt: "));
    names.emplace();
    for (const std::string_view line : Split(Trim(text), '\n')) names->emplace(names->size(), TrimCell(line));
  }
  if (!names && !wanted.empty()) names = find_names();
  const ClassNames known = names.value_or(ClassNames());
  FEEDFS_ASSIGN(const std::vector<YoloData::Labels> parsed,
                ReadLabelFiles(folder, bytes, wanted, [&](size_t) -> const ClassNames& { return known; }));
  if (std::ranges::all_of(parsed, [](const YoloData::Labels& file) { return file.labels.empty(); }))
    return InvalidError("it is a folder, and has no label files of YOLO's; name the table in it");
  if (!names) LogInfo("no data.yaml or classes.txt names the classes, so the labels are their numbers");
  Table table{.columns = {{std::string(kKeyColumn)}, {"label"}}, .key = std::string(kKeyColumn)};
  for (size_t i = 0; i < wanted.size(); ++i) {
    for (const std::string& label :
         parsed[i].labels.empty() ? std::vector<std::string>{""} : parsed[i].labels) {
      table.columns[0].values.Add(WithFolder(WithoutExtension(folder.paths[wanted[i]]), "labels", "images"));
      table.columns[1].values.Add(label);
    }
  }
  return table;
}

}  // namespace feedfs
