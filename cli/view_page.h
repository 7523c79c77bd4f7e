// A view as one web page that needs nothing else, and runs no script.
#pragma once

#include <string>
#include <vector>

#include "views/view.h"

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

Result<std::string> RenderViewPage(const std::string& name, const Catalog& view,
                                   const ViewDescription& description, const std::vector<Gallery>& galleries);

}  // namespace feedfs
