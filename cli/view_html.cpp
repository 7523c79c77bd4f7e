// feedfs view show --html
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/log.h"
#include "base/staged_file.h"
#include "cli/commands.h"
#include "cli/view_page.h"
#include "dataset/data_path.h"
#include "learn/image_queue.h"
#include "views/store/view_store.h"

namespace feedfs {
namespace {

constexpr int kThumbnailSide = 160;  // Twice what the page shows, for dense screens.
constexpr int kThumbnailQuality = 85;
constexpr uint64_t kImagesWithoutProfile = 120;

Result<std::string> Shrink(const Image& image) {
  const int64_t longer = std::max({image.width, image.height, kThumbnailSide});
  const auto width = static_cast<int>(std::max<int64_t>(1, int64_t{image.width} * kThumbnailSide / longer));
  const auto height = static_cast<int>(std::max<int64_t>(1, int64_t{image.height} * kThumbnailSide / longer));
  return EncodeJpeg(Resize(image, width, height, Interpolation::kBilinear, {0, 0, width, height}),
                    kThumbnailQuality);
}

Result<std::vector<Gallery>> ChooseImages(const Catalog& view, const LabelProfile& profile) {
  std::vector<Gallery> galleries;
  for (const LabelProfile::Label& label : profile.labels) {
    if (!label.examples.empty()) galleries.push_back({label.name});
    for (const std::string& path : label.examples) galleries.back().thumbnails.push_back({path});
  }
  if (profile.source.files > 0) return galleries;
  FEEDFS_TRY(view.ForEachFile(kRootEntry, view.root().end, [&](const Entry&, std::string_view path) {
    if (HashTo64(path) % view.root().files >= kImagesWithoutProfile || !IsNamedAsImage(path)) return true;
    galleries.resize(1);
    galleries[0].thumbnails.push_back({std::string(path)});
    return true;
  }));
  return galleries;
}

bool HoldsOtherThanPage(const std::string& path) {
  struct stat info {};
  if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0) return false;
  std::string start(kPageStart.size(), '\0');
  const Result<Fd> file = OpenFile(path, O_RDONLY);
  return !file.ok() || !ReadAt(*file, 0, start).ok() || start != kPageStart;
}

// A page with gaps is worth more than none, so an image that cannot be had is only warned of.
Status DrawThumbnails(const LoadedTree& tree, const DatasetConfig& arguments, SourceSet& sources,
                      std::vector<Gallery>& galleries) {
  std::vector<Thumbnail*> thumbnails;
  std::vector<FileNumber> files;
  for (Gallery& gallery : galleries) {
    for (Thumbnail& thumbnail : gallery.thumbnails) {
      FEEDFS_ASSIGN(const Entry file, tree.catalog->Resolve(thumbnail.path));
      thumbnail.size = file.size;
      thumbnails.push_back(&thumbnail);
      files.push_back(file.id);
    }
  }
  if (files.empty()) return {};
  FEEDFS_ASSIGN(const std::unique_ptr<DataPath> data_path, DataPath::Start(tree, arguments, sources));
  data_path->prefetcher().ForgoFills();
  ImageQueue images(*tree.catalog, data_path->prefetcher(), files, Shrink, files.size());
  Status outage;
  for (Thumbnail* thumbnail : thumbnails) {
    const Result<std::string> jpeg = outage.ok() ? images.Next().prepared : outage;
    if (jpeg.status().transient() && std::exchange(outage, jpeg.status()).ok()) data_path->Stop();
    jpeg.ok() ? thumbnail->jpeg = *jpeg : thumbnail->problem = jpeg.status().message();
  }
  std::erase_if(thumbnails, [](const Thumbnail* thumbnail) { return !thumbnail->jpeg.empty(); });
  if (!thumbnails.empty()) {
    LogWarning(fmt::format("there is no thumbnail of {}, such as '{}': {}",
                           FormatCount(thumbnails.size(), "image"), thumbnails[0]->path,
                           thumbnails[0]->problem));
  }
  return {};
}

}  // namespace

Status RunViewHtml(const ViewArguments& arguments) {
  FEEDFS_TRY(ViewStore::CheckName(arguments.name));
  if (!arguments.force && arguments.html != kStandardInput && HoldsOtherThanPage(ExpandTilde(arguments.html)))
    return {Code::kInvalid,
            arguments.html + " exists and is no page of a view; choose another name, or give --force"};
  SourceSet sources;
  FEEDFS_ASSIGN(const LoadedTree tree,
                LoadTree({.sources = {{.uri = std::string(kViewScheme) + arguments.name}}}, arguments.dataset,
                         sources));
  FEEDFS_ASSIGN(const ViewDescription description, ViewDescription::Of(*tree.catalog));
  FEEDFS_ASSIGN(std::vector<Gallery> galleries, ChooseImages(*tree.catalog, description.profile));
  FEEDFS_TRY(DrawThumbnails(tree, arguments.dataset, sources, galleries));
  FEEDFS_ASSIGN(const std::string page,
                RenderViewPage(arguments.name, *tree.catalog, description, galleries));
  if (arguments.html == kStandardInput) {
    (void)std::fwrite(page.data(), 1, page.size(), stdout);  // Its errors are looked for at the end.
    return {};
  }
  if (const Status written = WriteOutput(ExpandTilde(arguments.html), page, arguments.umask); !written.ok())
    return {written.code(), fmt::format("cannot write {}; choose another --html", written.message())};
  LogInfo(fmt::format("wrote {} to {}", FormatSize(page.size()), arguments.html));
  return {};
}

}  // namespace feedfs
