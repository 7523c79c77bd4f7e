// What a recipe's tables and files lacked of each other, which only the making of the view can tell. It is
// kept for `feedfs check`, and is no part of an export.
#pragma once

#include <string>
#include <vector>

#include "views/select/selection.h"

namespace feedfs {

struct ViewGaps {
  static constexpr std::string_view kAttachment = "gaps";

  static std::string Encode(const FileSet& files, const Selection& selection);
  // None for a listing, an import or a view of an earlier version.
  static Result<ViewGaps> Of(const Catalog& catalog);

  std::vector<FileSet::StrayRows> stray_rows;
  StringList lacking;  // The source's paths of Selection::lacking.
};

}  // namespace feedfs
