// feedfs view show --html
#include "base/staged_file.h"
#include "cli/commands.h"
#include "cli/view_page.h"
#include "views/store/view_store.h"

namespace feedfs {
namespace {

bool HoldsOtherThanPage(const std::string& path) {
  return HasContents(path) && !FileBeginsWith(path, kPageStart);
}

}  // namespace

Status RunViewHtml(const ViewArguments& arguments) {
  FEEDFS_TRY(ViewStore::CheckName(arguments.name));
  if (!arguments.force && arguments.html != kStandardInput && HoldsOtherThanPage(ExpandTilde(arguments.html)))
    return InvalidError(arguments.html +
                        " exists and is no page of a view; choose another name, or give --force");
  FEEDFS_ASSIGN(
      const auto dataset,
      Dataset::Load({.sources = {{.uri = std::string(kViewScheme) + arguments.name}}}, arguments.dataset));
  FEEDFS_ASSIGN(const ViewDescription description, ViewDescription::Of(dataset->catalog()));
  FEEDFS_ASSIGN(std::vector<Gallery> galleries, ChooseImages(dataset->catalog(), description.profile));
  FEEDFS_TRY(DrawThumbnails(*dataset, galleries));
  FEEDFS_ASSIGN(const std::string page,
                RenderViewPage(arguments.name, dataset->catalog(), description, galleries));
  return SaveOutput(arguments.html, page, arguments.umask, "; choose another --html");
}

}  // namespace feedfs
