// Small pictures of some of a view's images, for its page.
#pragma once

#include "dataset/dataset.h"

namespace feedfs {

struct Thumbnail {
  std::string path;
  uint64_t size = 0;
  std::string jpeg;  // Empty if there is a problem.
  std::string problem;
};

struct Gallery {
  std::string label;
  std::vector<Thumbnail> thumbnails;
};

Result<std::vector<Gallery>> ChooseImages(const Catalog& view, const LabelProfile& profile);
// Starts `dataset`. A page with gaps is worth more than none, so an image that cannot be had is only warned
// of.
Status DrawThumbnails(Dataset& dataset, std::vector<Gallery>& galleries);

}  // namespace feedfs
