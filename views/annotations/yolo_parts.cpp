#include "views/annotations/yolo_parts.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/encoding.h"
#include "base/log.h"
#include "tables/file_names.h"
#include "tables/unicode.h"
#include "views/join/key_match.h"

namespace feedfs {
namespace {

constexpr size_t kVal = 1;
constexpr size_t kTest = 2;
// More are written as a list of images.
constexpr size_t kMostFolders = 100;

// With no "." or "..", and no slash at either end.
std::string Joined(std::string_view folder, std::string_view relative) {
  return NormaliseKey(
      std::filesystem::path(fmt::format("{}{}", folder, NormaliseKey(relative))).lexically_normal().string());
}

// Tries `place` from `folder`, and then ever shorter endings of it, until `take` returns true.
void ForEachReading(std::string_view folder, const std::string& place, const auto& take) {
  const std::string plain = NormaliseKey(place);
  for (std::string_view rest = plain; !take(Joined(folder, rest)) && Has(rest, '/');)
    rest = SplitAt(rest, '/').second;
}

bool IsBelow(std::string_view path, std::string_view folder) {
  return folder.empty() || IsWithin(path, folder);
}

// The view's images that one data.yaml is about.
class YamlPlacer {
 public:
  YamlPlacer(const YoloData& data, uint32_t number, PlacedFiles& placed)
      : dataset_(data.datasets[number]), placed_(placed) {
    for (const YoloData::Image& image : data.images) {
      if (image.dataset != number) continue;
      for (const uint32_t index : placed.Of(image.file)) images_.push_back({index, image.parts});
    }
  }

  Status Run() {
    if (images_.empty()) return {};
    const std::string_view own = placed_.files().paths[dataset_.file];
    std::string_view common = FolderOf(own);
    for (const Image& image : images_) common = CommonFolder(common, placed_.PathOf(image.placed));
    folder_ = common;
    FollowParts();

    const DataYaml& yaml = dataset_.yaml;
    // Ultralytics takes `path` from the working directory or its own, so it leads to another copy or nowhere.
    bool fits = yaml.path.empty() || (dataset_.is_kept && Joined("", yaml.path).empty());
    DataYaml::Places places;
    const bool only_names = dataset_.is_kept && yaml.places == places && !placed_.has_parts_on_top();
    for (size_t part = 0; part < places.size() && !only_names; ++part) {
      FEEDFS_ASSIGN(places[part], PlacesOf(part));
      fits &= places[part] == yaml.places[part] ||
              (part == kTest && places[part].empty() && !AnyIsBelow(yaml.places[part]));
      if (places[part].empty() && part != kTest && !yaml.places[part].empty())
        LogWarning("{} has no images for {}, which Ultralytics needs; keep some, or give --split",
                   Quoted(own), DataYaml::kParts[part]);
    }
    const std::string path = folder_ + std::string(NameOf(own));
    if (fits) return placed_.Add(path, dataset_.file, FileRole::kAnnotation);
    FEEDFS_ASSIGN(const std::string text,
                  yaml.WithPlaces(places).Wrap("cannot rewrite " + Quoted(own) + ": "));
    return placed_.AddInline(path, dataset_.file, text);
  }

 private:
  struct Image {
    uint32_t placed;
    uint8_t parts;

    bool IsIn(size_t part) const { return (parts >> part & 1) != 0; }
  };

  // Where the view has parts of its own, or the data.yaml named none, the folders decide.
  void FollowParts() {
    std::vector<std::string_view> names(placed_.split_parts().begin(), placed_.split_parts().end());
    for (const Image& image : images_) {
      const std::string_view name = placed_.PartOf(image.placed).name;
      if (!name.empty() && !IsIn(name, names)) names.push_back(name);
    }
    const bool has_own = !placed_.split_parts().empty() || (placed_.has_layout() && names.size() > 1);
    if (!has_own && std::ranges::any_of(images_, &Image::parts)) return;
    std::map<std::string_view, uint8_t> bits;
    uint8_t taken = 0;
    for (const std::string_view name : names) {
      const auto* const known = std::ranges::find(DataYaml::kParts, PartName::Of(name).part);
      if (known != DataYaml::kParts.end()) taken |= bits[name] = 1 << (known - DataYaml::kParts.begin());
    }
    for (const std::string_view name : names) {
      if (!bits.contains(name)) taken |= bits[name] = 1 << std::min(std::countr_one(taken), 3);
    }
    for (Image& image : images_) {
      image.parts = bits[placed_.PartOf(image.placed).name];
      if ((taken >> kVal & 1) == 0 && image.IsIn(kTest)) image.parts |= 1 << kVal;
    }
  }

  // As Ultralytics reads it.
  std::string FolderAt(std::string_view place) const {
    return Joined(folder_, place.starts_with("../") ? place.substr(3) : place);
  }

  // Of all the view's pictures, those that lie in the folders at `places`.
  std::vector<uint32_t> PicturesIn(const std::vector<std::string>& places) const {
    std::set<std::string, std::less<>> folders;
    for (const std::string& place : places) {
      if (!place.starts_with('/')) folders.insert(FolderAt(place));
    }
    std::vector<uint32_t> pictures;
    for (uint32_t index = 0; index < placed_.samples(); ++index) {
      std::string_view folder = DirOf(placed_.PathOf(index));
      while (!folder.empty() && !folders.contains(folder)) folder = DirOf(folder);
      if (folders.contains(folder) && KindOfFile(placed_.PathOf(index)) == kPictureKind)
        pictures.push_back(index);
    }
    return pictures;
  }
  bool AnyIsBelow(const std::vector<std::string>& places) const {
    return !PicturesIn(places).empty() ||
           std::ranges::any_of(places, [](const std::string& place) { return place.starts_with('/'); });
  }

  // The first that holds just its images: what it had, one folder, several, or a list.
  Result<std::vector<std::string>> PlacesOf(size_t part) {
    std::vector<uint32_t> wanted;
    for (const Image& image : images_) {
      if (image.IsIn(part)) wanted.push_back(image.placed);
    }
    if (wanted.empty()) return std::vector<std::string>();
    std::ranges::sort(wanted);
    const auto from_here = [&](std::string_view folder) {
      return folder == folder_ ? "." : std::string(DirOf(folder.substr(folder_.size())));
    };
    std::set<std::string> each;
    for (const uint32_t index : wanted) each.insert(from_here(FolderOf(placed_.PathOf(index))));
    const std::vector<std::string> common = {
        from_here(CommonFolder(placed_.PathOf(wanted.front()), placed_.PathOf(wanted.back())))};
    for (const auto& places : {dataset_.yaml.places[part], common, std::vector(each.begin(), each.end())}) {
      if (places.size() <= kMostFolders && PicturesIn(places) == wanted) return places;
    }
    std::string list;
    for (const uint32_t index : wanted)
      list += fmt::format("./{}\n", placed_.PathOf(index).substr(folder_.size()));
    const std::string name = fmt::format("{}.txt", DataYaml::kParts[part]);
    FEEDFS_TRY(placed_.AddInline(folder_ + name, dataset_.file, list));
    return std::vector{name};
  }

  const YoloData::Dataset& dataset_;
  PlacedFiles& placed_;
  std::vector<Image> images_;
  std::string folder_;  // Of the data.yaml in the view.
};

// The label files of datasets that number their classes differently must not come under one data.yaml.
Status CheckClassesAgree(const YoloData& data, const PlacedFiles& placed) {
  std::map<std::string_view, const YoloData::Dataset*> by_folder;
  for (const YoloData::Image& image : data.images) {
    for (const uint32_t index : placed.Of(image.file)) {
      const YoloData::Dataset& own = data.datasets[image.dataset];
      const YoloData::Dataset& other =
          *by_folder.try_emplace(FolderOf(placed.PathOf(index)), &own).first->second;
      if (&own == &other || own.yaml.names == other.yaml.names) continue;
      return InvalidError(
          "{} and {} number their classes differently, but their images would share a folder; keep them "
          "apart with FOLDER=SOURCE or --layout",
          placed.files().Describe(other.file), placed.files().Describe(own.file));
    }
  }
  return {};
}

}  // namespace

Status FindYoloParts(FileSet& files, const PathIndex& index, FileBytes& bytes, uint32_t dataset,
                     YoloData& data) {
  const FileId own = data.datasets[dataset].file;
  const DataYaml& yaml = data.datasets[dataset].yaml;
  const auto add = [&](FileId file, size_t part) {
    const auto image = std::ranges::lower_bound(data.images, file, {}, &YoloData::Image::file);
    const bool is_one = image != data.images.end() && image->file == file && image->dataset == dataset;
    if (is_one) image->parts |= 1 << part;
    return is_one;
  };
  std::vector<std::pair<FileId, size_t>> lists;
  for (size_t part = 0; part < yaml.places.size(); ++part) {
    for (const std::string& place : yaml.places[part]) {
      ForEachReading(FolderOf(files.paths[own]), yaml.path + "/" + place, [&](const std::string& path) {
        if (const std::optional<FileId> list = index.Find(path, own)) {
          lists.emplace_back(*list, part);
          return true;
        }
        bool any = false;
        for (const YoloData::Image& image : data.images)
          any |= IsBelow(files.paths[image.file], path) && add(image.file, part);
        return any;
      });
    }
  }
  for (const auto& [list, part] : lists) {
    const std::string cause = "cannot read " + files.Describe(list) + ": ";
    FEEDFS_ASSIGN(const std::string listed, bytes.ReadWhole(files, list, kMaxTableSize).Wrap(cause));
    FEEDFS_ASSIGN(const std::string text, DecodeText(listed).Wrap(cause));
    files.files[list].role = FileRole::kAnnotation;
    for (const std::string_view line : Split(text, '\n')) {
      const bool is_own = line.starts_with("./");  // Ultralytics takes any other as it stands.
      ForEachReading(FolderOf(files.paths[is_own ? list : own]), std::string(Trim(line)),
                     [&, in = part](const std::string& path) {
                       const std::optional<FileId> image = index.Find(path, own);
                       return image && add(*image, in);
                     });
    }
  }
  return {};
}

Status PlaceYoloFiles(const YoloData& data, PlacedFiles& placed) {
  FEEDFS_TRY(CheckClassesAgree(data, placed));
  for (const YoloData::Image& image : data.images) {
    if (image.labels == kNoFileId) continue;
    for (const uint32_t index : placed.Of(image.file))
      FEEDFS_TRY(placed.Add(YoloLabelPathOf(placed.PathOf(index)), image.labels, FileRole::kAnnotation));
  }
  if (!data.without_image.empty()) {
    LogInfo("left out {} with no image, such as {}", FormatCount(data.without_image.size(), "label file"),
            placed.files().Describe(data.without_image.front()));
  }
  // Sources that merge have one data.yaml, if they agree.
  YoloData merged = data;
  for (YoloData::Image& image : merged.images) {
    const YoloData::Dataset& own = data.datasets[image.dataset];
    image.dataset = std::ranges::find_if(data.datasets,
                                         [&](const YoloData::Dataset& other) {
                                           return &other == &own || (placed.files().paths[other.file] ==
                                                                         placed.files().paths[own.file] &&
                                                                     other.yaml.names == own.yaml.names);
                                         }) -
                    data.datasets.begin();
  }
  for (uint32_t number = 0; number < data.datasets.size(); ++number) {
    if (data.datasets[number].file != kNoFileId) FEEDFS_TRY(YamlPlacer(merged, number, placed).Run());
  }
  return {};
}

}  // namespace feedfs
