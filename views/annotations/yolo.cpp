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

constexpr size_t kLabelFilesLookedInto = 16;
constexpr size_t kMostYamls = 256;
constexpr std::string_view kKeyColumn = "yolo_image";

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
    const Result<std::optional<DataYaml>> yaml =
        text.ok() ? DataYaml::Parse(*std::move(text)) : text.status();
    const bool is_kept = files.files[yamls[i]].role == FileRole::kKept;
    if (yaml.ok() && *yaml) found[i] = {yamls[i], **yaml, is_kept};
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

Result<ClassNames> ReadClassList(const FileSet& files, FileBytes& bytes, FileId file) {
  const std::string cause = "cannot read " + files.Describe(file) + ": ";
  FEEDFS_ASSIGN(const std::string listed, bytes.ReadWhole(files, file, DataYaml::kLargest).Wrap(cause));
  return ParseClassList(listed).Wrap(cause);
}

bool IsLabelled(const YoloData::Image& image) { return image.labels != kNoFileId; }

// Whether the text files that go with the images hold YOLO's labels, and not captions.
Result<bool> AreLabelFiles(const FileSet& files, FileBytes& bytes,
                           const std::vector<YoloData::Image>& images) {
  std::vector<FileId> wanted;
  for (const YoloData::Image& image : images) {
    if (wanted.size() < kLabelFilesLookedInto && IsLabelled(image) && files.files[image.labels].size > 0 &&
        FolderOf(files.paths[image.labels]) != FolderOf(files.paths[image.file]))
      wanted.push_back(image.labels);
  }
  const ClassNames none;
  FEEDFS_ASSIGN(const std::vector<YoloLabels> parsed,
                ReadYoloLabels(files, bytes, wanted, [&](size_t) -> const ClassNames& { return none; }));
  return 2 * static_cast<size_t>(std::ranges::count(parsed, "", &YoloLabels::fault)) > parsed.size();
}

constexpr uint32_t kNoDataset = UINT32_MAX;

// A data.yaml's to an image. The weightiest comes first.
struct Claim {
  auto operator<=>(const Claim&) const = default;

  bool is_of_its_source = false;
  bool lists_it = false;
  bool has_given_names = false;
  bool is_not_kept = false;  // As a copy is that --keep has left in a part.
  size_t depth_above = 0;
  size_t shared_with_listed = 0;  // Of its path, if it is not listed itself.
};

// Gives each image to a data.yaml that lists it or lies above it, or to one that is alone and about no other.
Status ChooseYamls(FileSet& files, const PathIndex& index, FileBytes& bytes,
                   const std::optional<ClassNames>& given, YoloData& data) {
  std::set<uint32_t> inputs_with_images;
  for (const YoloData::Image& image : data.images) inputs_with_images.insert(files.files[image.file].input);
  std::vector<Claim> claims(data.images.size());
  for (uint32_t number = 0; number < data.datasets.size(); ++number) {
    const YoloData::Dataset& dataset = data.datasets[number];
    FEEDFS_ASSIGN(const std::vector<uint8_t> parts, FindYoloParts(files, index, bytes, dataset, data.images));
    const std::string_view folder = FolderOf(files.paths[dataset.file]);
    const uint32_t input = files.files[dataset.file].input;
    const auto is_own = [&](const YoloData::Image& image) {
      return files.files[image.file].input == input || !inputs_with_images.contains(input);
    };
    const auto is_below = [&](const YoloData::Image& image) {
      return is_own(image) && files.paths[image.file].starts_with(folder);
    };
    const size_t listed = std::ranges::find_if(parts, std::identity()) - parts.begin();
    const bool is_free =
        data.datasets.size() == 1 && listed == parts.size() && std::ranges::none_of(data.images, is_below);
    const bool has_given_names = dataset.yaml.names == given;
    for (size_t i = 0; i < parts.size(); ++i) {
      YoloData::Image& image = data.images[i];
      if (parts[i] == 0 && !is_below(image) && !(is_free && is_own(image))) continue;
      Claim claim{is_own(image), parts[i] != 0, has_given_names, !dataset.is_kept,
                  is_below(image) ? folder.size() : 0};
      if (!claim.lists_it && listed < parts.size())
        claim.shared_with_listed =
            CommonFolder(files.paths[image.file], files.paths[data.images[listed].file]).size();
      if (image.dataset != kNoDataset && claim <= claims[i]) continue;
      claims[i] = claim;
      image.dataset = number;
      image.parts = parts[i];
    }
  }
  return {};
}

// Such as masks, and the plots of an earlier run.
void DropStrayPictures(const FileSet& files, YoloData& data) {
  std::set<std::string_view> labelled_folders;
  std::set<uint32_t> with_parts;
  for (const YoloData::Image& image : data.images) {
    if (IsLabelled(image)) labelled_folders.insert(FolderOf(files.paths[image.file]));
    if (image.parts != 0) with_parts.insert(image.dataset);
  }
  std::erase_if(data.images, [&](const YoloData::Image& image) {
    const std::string_view path = files.paths[image.file];
    return image.parts == 0 && !labelled_folders.contains(FolderOf(path)) &&
           (with_parts.contains(image.dataset) || WithFolder(path, "images", "labels") == path);
  });
}

// The images that have no data.yaml make a dataset for each classes.txt above their label files, and one for
// none.
Status GroupByClassList(FileSet& files, const PathIndex& index, FileBytes& bytes, YoloData& data) {
  std::map<std::optional<FileId>, uint32_t> by_list;
  for (YoloData::Image& image : data.images) {
    if (image.dataset != kNoDataset) continue;
    std::optional<FileId> list;
    const std::string path = YoloLabelPathOf(files.paths[image.file]);
    for (std::string_view folder = path; !list && !folder.empty();) {
      list = index.Find(fmt::format("{}classes.txt", FolderOf(folder)), image.file);
      folder = DirOf(folder);
    }
    const auto [known, is_new] = by_list.try_emplace(list, data.datasets.size());
    image.dataset = known->second;
    if (is_new) data.datasets.emplace_back();
    if (!is_new || !list) continue;
    files.files[*list].role = FileRole::kKept;
    FEEDFS_ASSIGN(data.datasets.back().yaml.names, ReadClassList(files, bytes, *list));
  }
  return {};
}

void SetRoles(FileSet& files, YoloData& data) {
  std::set<std::string_view> label_folders;
  std::vector<bool> is_used(files.size());
  std::vector<bool> has_images(data.datasets.size());
  for (const YoloData::Image& image : data.images) {
    has_images[image.dataset] = true;
    files.files[image.file].is_annotated = true;
    if (!IsLabelled(image)) continue;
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
  for (uint32_t number = 0; number < data.datasets.size(); ++number) {
    if (const YoloData::Dataset& dataset = data.datasets[number]; dataset.file != kNoFileId)
      files.files[dataset.file].role =
          has_images[number] && !dataset.is_kept ? FileRole::kAnnotation : FileRole::kKept;
  }
}

}  // namespace

Result<YoloData> YoloData::Find(FileSet& files, FileBytes& bytes, bool is_known,
                                const std::optional<ClassNames>& given) {
  const std::vector<FileId> yamls = YamlsOf(files);
  is_known |= given || files.FindColumn(kKeyColumn) != nullptr;
  bool may_be = is_known || !yamls.empty();
  for (FileId file = 0; file < files.size() && !may_be; ++file)
    may_be = files.paths[file].ends_with(".txt") && Has(files.paths[file], "labels/");
  if (!may_be) return YoloData();

  YoloData data;
  const PathIndex index(files);
  for (FileId file = 0; file < files.size(); ++file) {
    if (files.files[file].is_sample() && KindOfFile(files.paths[file]) == kPictureKind)
      data.images.push_back(
          {file, index.Find(YoloLabelPathOf(files.paths[file]), file).value_or(kNoFileId), kNoDataset});
  }
  if (std::ranges::none_of(data.images, IsLabelled)) return YoloData();
  FEEDFS_ASSIGN(data.datasets, ReadYamls(files, bytes, yamls));
  FEEDFS_ASSIGN(is_known,
                is_known || !data.datasets.empty() ? true : AreLabelFiles(files, bytes, data.images));
  if (!is_known) return YoloData();
  FEEDFS_TRY(ChooseYamls(files, index, bytes, given, data));
  DropStrayPictures(files, data);
  FEEDFS_TRY(GroupByClassList(files, index, bytes, data));
  for (Dataset& dataset : data.datasets) {
    dataset.yaml.has_new_names = given && (dataset.yaml.names != given || dataset.file == kNoFileId);
    if (given) dataset.yaml.names = *given;
  }
  SetRoles(files, data);
  return data;
}

Result<std::vector<YoloLabels>> YoloData::ReadLabels(const FileSet& files, FileBytes& bytes) const {
  std::vector<size_t> labelled;
  std::vector<FileId> wanted;
  for (size_t i = 0; i < images.size(); ++i) {
    if (!IsLabelled(images[i])) continue;
    labelled.push_back(i);
    wanted.push_back(images[i].labels);
  }
  FEEDFS_ASSIGN(std::vector<YoloLabels> parsed,
                ReadYoloLabels(files, bytes, wanted, [&](size_t i) -> const ClassNames& {
                  return datasets[images[labelled[i]].dataset].yaml.names;
                }));
  WarnOfFaults(files, wanted, parsed);
  std::vector<YoloLabels> by_image(images.size());
  for (size_t i = 0; i < parsed.size(); ++i) by_image[labelled[i]] = std::move(parsed[i]);
  return by_image;
}

Status YoloData::AddLabels(FileSet& files, FileBytes& bytes) const {
  FEEDFS_ASSIGN(const std::vector<YoloLabels> parsed, ReadLabels(files, bytes));
  Column column("label");
  std::vector<RowId> old_rows;
  const std::vector<std::string> none = {""};
  size_t next = 0;
  for (FileId file = 0; file < files.size(); ++file) {
    const YoloLabels* own = next < images.size() && images[next].file == file ? &parsed[next++] : nullptr;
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
    FEEDFS_ASSIGN(names, ReadClassList(folder, bytes, *list));
  }
  if (!names && !wanted.empty()) names = find_names();
  const ClassNames known = names.value_or(ClassNames());
  FEEDFS_ASSIGN(const std::vector<YoloLabels> parsed,
                ReadYoloLabels(folder, bytes, wanted, [&](size_t) -> const ClassNames& { return known; }));
  if (std::ranges::all_of(parsed, [](const YoloLabels& file) { return file.labels.empty(); }))
    return InvalidError("it is a folder, and has no label files of YOLO's; name the table in it");
  WarnOfFaults(folder, wanted, parsed);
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
