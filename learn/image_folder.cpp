#include "learn/image_folder.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/text.h"
#include "tables/file_names.h"

namespace feedfs {
namespace {

// By folder.
std::map<std::string, std::vector<std::string>> ImagesBelow(const std::string& top) {
  std::map<std::string, std::vector<std::string>> images;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(
           top, std::filesystem::directory_options::follow_directory_symlink)) {
    const std::string path = entry.path();
    const std::string name = ToLower(path);
    const bool is_torchvisions = IsNamedAsImage(path) && !name.ends_with(".gif") && !name.ends_with(".jfif");
    if (is_torchvisions && !entry.is_directory()) images[entry.path().parent_path()].push_back(path);
  }
  return images;
}

}  // namespace

Result<ImageFolder> ImageFolder::Scan(const std::string& root) {
  ImageFolder dataset;
  try {
    std::vector<std::string> classes;
    for (const auto& entry : std::filesystem::directory_iterator(root)) {
      if (entry.is_directory()) classes.push_back(entry.path());
    }
    std::ranges::sort(classes);
    for (const std::string& top : classes) {
      auto images = ImagesBelow(top);
      if (images.empty())
        return InvalidError(top +
                            " has no image, and each folder there is taken for a class; name "
                            "the folder that holds the classes");
      for (auto& [folder, paths] : images) {
        std::ranges::sort(paths);
        for (std::string& path : paths) dataset.samples.push_back({std::move(path), dataset.classes});
      }
      ++dataset.classes;
    }
  } catch (const std::filesystem::filesystem_error& error) {
    const Status cause = ErrnoStatus(error.code().value(), "cannot list " + root);
    return cause.Wrap("", "; give a local folder, or one in a mount");
  }
  if (dataset.classes >= 2) return dataset;
  return InvalidError(root +
                      " needs a folder for each of two classes or more; a view's --layout can make them");
}

}  // namespace feedfs
