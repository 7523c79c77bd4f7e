#include "views/annotations/yolo_parts.h"

#include <algorithm>
#include <filesystem>

#include "base/encoding.h"
#include "views/join/key_match.h"

namespace feedfs {
namespace {

// Tries `place` from `folder`, and then ever shorter endings of it, and returns the first that `exists`.
std::optional<std::string> FindEnding(std::string_view folder, std::string_view place, const auto& exists) {
  const std::string plain = NormaliseKey(place);
  for (std::string_view rest = plain;; rest = SplitAt(rest, '/').second) {
    if (std::string path = JoinedPath(folder, rest); exists(path)) return path;
    if (!Has(rest, '/')) return std::nullopt;
  }
}

bool IsBelow(std::string_view path, std::string_view folder) {
  return folder.empty() || IsWithin(path, folder);
}

struct Place {
  size_t part;
  std::string written;  // Less the dots that it begins with.
  std::string found;

  // What is left of an absent valid/images may be the images of another part.
  bool Swallows(const Place& other) const {
    return !("/" + found).ends_with("/" + written) && IsBelow(other.found, found) &&
           !IsBelow(other.written, written) && !written.ends_with("/" + other.written);
  }
};

}  // namespace

std::string JoinedPath(std::string_view folder, std::string_view relative) {
  return NormaliseKey(
      std::filesystem::path(fmt::format("{}{}", folder, NormaliseKey(relative))).lexically_normal().string());
}

Result<std::vector<uint8_t>> FindYoloParts(FileSet& files, const PathIndex& index, FileBytes& bytes,
                                           const YoloData::Dataset& dataset,
                                           const std::vector<YoloData::Image>& images) {
  const std::string_view folder = FolderOf(files.paths[dataset.file]);
  const auto is_file = [&](const std::string& path) { return index.Find(path, dataset.file).has_value(); };
  const auto is_place = [&](const std::string& path) {
    return is_file(path) || std::ranges::any_of(images, [&](const YoloData::Image& image) {
             return IsBelow(files.paths[image.file], path);
           });
  };
  std::vector<Place> places;
  for (size_t part = 0; part < DataYaml::kParts.size(); ++part) {
    for (const std::string& place : dataset.yaml.places[part]) {
      if (const auto found = FindEnding(folder, dataset.yaml.path + "/" + place, is_place))
        places.push_back({part, JoinedPath("/", place), *found});
    }
  }
  std::vector<uint8_t> parts(images.size());
  for (const Place& place : places) {
    if (!place.written.empty() &&
        std::ranges::any_of(places, [&](const Place& other) { return place.Swallows(other); }))
      continue;
    const std::optional<FileId> list = index.Find(place.found, dataset.file);
    for (size_t i = 0; i < images.size() && !list; ++i) {
      if (IsBelow(files.paths[images[i].file], place.found)) parts[i] |= 1 << place.part;
    }
    if (!list) continue;
    const std::string cause = "cannot read " + files.Describe(*list) + ": ";
    FEEDFS_ASSIGN(const std::string listed, bytes.ReadWhole(files, *list, kMaxTableSize).Wrap(cause));
    FEEDFS_ASSIGN(const std::string text, DecodeText(listed).Wrap(cause));
    files.files[*list].role = FileRole::kAnnotation;
    for (const std::string_view line : SplitLines(text)) {
      // Ultralytics takes any other as it stands.
      const auto path =
          FindEnding(line.starts_with("./") ? FolderOf(place.found) : folder, Trim(line), is_file);
      const FileId file = path ? index.Find(*path, dataset.file).value_or(kNoFileId) : kNoFileId;
      const auto image = std::ranges::lower_bound(images, file, {}, &YoloData::Image::file);
      if (image != images.end() && image->file == file) parts[image - images.begin()] |= 1 << place.part;
    }
  }
  return parts;
}

}  // namespace feedfs
