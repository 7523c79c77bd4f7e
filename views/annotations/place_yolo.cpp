#include "views/annotations/place_yolo.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/log.h"
#include "tables/file_names.h"
#include "tables/unicode.h"
#include "views/annotations/yolo_parts.h"

namespace feedfs {
namespace {

constexpr size_t kVal = 1;
constexpr size_t kTest = 2;
// More are written as a list of images.
constexpr size_t kMostFolders = 100;

// The view's images that one data.yaml is about.
class YamlPlacer {
 public:
  YamlPlacer(const YoloData& data, uint32_t number, PlacedFiles& placed)
      : dataset_(data.datasets[number]), placed_(placed), origin_(dataset_.file) {
    const std::string_view own = origin_ == kNoFileId ? "data.yaml" : placed.files().paths[origin_];
    std::string_view common = FolderOf(own);
    uint8_t labelled_parts = 0;
    for (const YoloData::Image& image : data.images)
      labelled_parts |= image.dataset == number && image.labels != kNoFileId ? image.parts : 0;
    for (const YoloData::Image& image : data.images) {
      if (image.dataset != number) continue;
      if (origin_ == kNoFileId) origin_ = image.file;
      for (const uint32_t index : placed.Of(image.file)) {
        images_.push_back(
            {index, image.parts, image.file, image.parts != 0 && (image.parts & labelled_parts) == 0});
        common = CommonFolder(common, placed.PathOf(index));
      }
    }
    folder_ = common;
    path_ = folder_ + std::string(NameOf(own));
    long_name_ = own;
    std::ranges::replace(long_name_, '/', '-');
  }

  bool empty() const { return images_.empty(); }
  // Datasets that come to one path have one data.yaml, if they agree.
  bool Absorb(const YamlPlacer& other) {
    if (other.path_ != path_ || other.dataset_.yaml.names != dataset_.yaml.names) return false;
    images_.insert(images_.end(), other.images_.begin(), other.images_.end());
    return true;
  }

  const std::string& path() const { return path_; }
  void NameAfterItsFolder() { path_ = folder_ + long_name_; }

  Status Run() {
    FollowParts();

    const DataYaml& yaml = dataset_.yaml;
    // Ultralytics takes `path` from the working directory or its own, so it leads to another copy or nowhere.
    bool fits =
        !yaml.has_new_names && (yaml.path.empty() || (dataset_.is_kept && JoinedPath("", yaml.path).empty()));
    DataYaml::Places places;
    const bool only_names = dataset_.is_kept && yaml.places == places && !placed_.has_parts_on_top();
    for (size_t part = 0; part < places.size() && !only_names; ++part) {
      FEEDFS_ASSIGN(places[part], PlacesOf(part));
      fits &= places[part] == yaml.places[part] ||
              (part == kTest && places[part].empty() && !AnyIsBelow(yaml.places[part]));
      if (places[part].empty() && part != kTest && !yaml.places[part].empty())
        LogWarning("{} has no images for {}, which Ultralytics needs; keep some, or give --split",
                   Quoted(path_), DataYaml::kParts[part]);
    }
    if (fits) return placed_.Add(path_, origin_, FileRole::kAnnotation);
    FEEDFS_ASSIGN(const std::string text,
                  yaml.WithPlaces(places).Wrap("cannot rewrite " + Quoted(path_) + ": "));
    return placed_.AddInline(path_, origin_, text);
  }

 private:
  struct Image {
    uint32_t placed;
    uint8_t parts;
    FileId file;
    bool is_unannotated;  // Its part has no label file, so it is no background.

    bool IsIn(size_t part) const { return (parts >> part & 1) != 0; }
  };

  // Where the view has parts of its own, or the data.yaml named none, the folders decide.
  void FollowParts() {
    std::vector<std::string_view> names(placed_.split_parts().begin(), placed_.split_parts().end());
    for (const Image& image : images_) {
      const std::string_view name = placed_.PartOf(image.placed).name;
      if (!name.empty() && !IsIn(name, names)) names.push_back(name);
    }
    const auto has_moved = [&](const Image& image) {
      const std::string_view name = placed_.PartOf(image.placed).name;
      return !name.empty() &&
             !Has(fmt::format("/{}", placed_.files().paths[image.file]), fmt::format("/{}/", name));
    };
    const bool has_own =
        !placed_.split_parts().empty() || (names.size() > 1 && std::ranges::any_of(images_, has_moved));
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
      if (image.is_unannotated) image.parts &= 1 << kTest;
    }
    if (const auto count = std::ranges::count_if(images_, &Image::is_unannotated); count > 0)
      LogInfo("{} keeps {} out of train and val, since their part has no label files", Quoted(path_),
              FormatCount(count, "image"));
  }

  // As Ultralytics reads it.
  std::string FolderAt(std::string_view place) const {
    return JoinedPath(folder_, place.starts_with("../") ? place.substr(3) : place);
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
    FEEDFS_TRY(placed_.AddInline(folder_ + name, origin_, list));
    return std::vector{name};
  }

  const YoloData::Dataset& dataset_;
  PlacedFiles& placed_;
  std::vector<Image> images_;
  FileId origin_;  // What it is made from.
  // In the view.
  std::string folder_;
  std::string path_;
  std::string long_name_;
};

// No image may get the label file of another, or share a folder with those whose classes are numbered
// otherwise.
Status PlaceLabelFiles(const YoloData& data, PlacedFiles& placed) {
  const FileSet& files = placed.files();
  std::map<std::string_view, const YoloData::Image*> by_folder;
  std::unordered_map<std::string, const YoloData::Image*> by_label_path;
  for (const YoloData::Image& image : data.images) {
    for (const uint32_t sample : placed.Of(image.file)) {
      const auto clash = [&](const YoloData::Image& other, std::string_view how) {
        return InvalidError("{} and {} {}; keep them apart with FOLDER=SOURCE or --layout",
                            files.Describe(other.file), files.Describe(image.file), how);
      };
      const YoloData::Image& neighbour =
          *by_folder.try_emplace(FolderOf(placed.PathOf(sample)), &image).first->second;
      if (neighbour.dataset != image.dataset &&
          data.datasets[neighbour.dataset].yaml.names != data.datasets[image.dataset].yaml.names)
        return clash(neighbour, "would share a folder, but their datasets number their classes differently");
      const auto& [path, twin] =
          *by_label_path.try_emplace(YoloLabelPathOf(placed.PathOf(sample)), &image).first;
      if ((twin->labels == kNoFileId) != (image.labels == kNoFileId))
        return clash(*twin,
                     fmt::format("would share the label file {}, which only one of them has", Quoted(path)));
      if (image.labels != kNoFileId) FEEDFS_TRY(placed.Add(path, image.labels, FileRole::kAnnotation));
    }
  }
  return {};
}

}  // namespace

Status PlaceYoloFiles(const YoloData& data, PlacedFiles& placed) {
  FEEDFS_TRY(PlaceLabelFiles(data, placed));
  if (!data.without_image.empty()) {
    LogInfo("left out {} with no image, such as {}", FormatCount(data.without_image.size(), "label file"),
            placed.files().Describe(data.without_image.front()));
  }
  std::vector<YamlPlacer> placers;
  for (uint32_t number = 0; number < data.datasets.size(); ++number) {
    if (data.datasets[number].file == kNoFileId && !data.datasets[number].yaml.has_new_names) continue;
    const YamlPlacer placer(data, number, placed);
    if (!placer.empty() &&
        std::ranges::none_of(placers, [&](YamlPlacer& earlier) { return earlier.Absorb(placer); }))
      placers.push_back(placer);
  }
  std::multiset<std::string> paths;
  for (const YamlPlacer& placer : placers) paths.insert(placer.path());
  for (YamlPlacer& placer : placers) {
    if (paths.count(placer.path()) > 1) placer.NameAfterItsFolder();
    FEEDFS_TRY(placer.Run());
  }
  return {};
}

}  // namespace feedfs
