#include "learn/thumbnails.h"

#include "base/log.h"
#include "learn/image_queue.h"
#include "tables/file_names.h"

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

}  // namespace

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

Status DrawThumbnails(Dataset& dataset, std::vector<Gallery>& galleries) {
  std::vector<Thumbnail*> thumbnails;
  std::vector<FileNumber> files;
  for (Gallery& gallery : galleries) {
    for (Thumbnail& thumbnail : gallery.thumbnails) {
      FEEDFS_ASSIGN(const Entry file, dataset.catalog().Resolve(thumbnail.path));
      thumbnail.size = file.size;
      thumbnails.push_back(&thumbnail);
      files.push_back(file.id);
    }
  }
  if (files.empty()) return {};
  FEEDFS_TRY(dataset.Start());
  dataset.root()->prefetcher.ForgoFills();
  ImageQueue images(*dataset.root(), files, Shrink, files.size());
  Status outage;
  for (Thumbnail* thumbnail : thumbnails) {
    const Result<std::string> jpeg = outage.ok() ? images.Next().prepared : outage;
    if (jpeg.status().transient() && std::exchange(outage, jpeg.status()).ok()) dataset.Stop();
    jpeg.ok() ? thumbnail->jpeg = *jpeg : thumbnail->problem = jpeg.status().message();
  }
  std::erase_if(thumbnails, [](const Thumbnail* thumbnail) { return !thumbnail->jpeg.empty(); });
  if (!thumbnails.empty()) {
    LogWarning("there is no thumbnail of {}, such as '{}': {}", FormatCount(thumbnails.size(), "image"),
               thumbnails[0]->path, thumbnails[0]->problem);
  }
  return {};
}

}  // namespace feedfs
