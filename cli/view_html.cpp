// feedfs view show --html
#include "base/staged_file.h"
#include "cli/commands.h"
#include "cli/view_page.h"

namespace feedfs {
namespace {

bool HoldsOtherThanPage(const std::string& path) {
  return HasContents(path) && !FileBeginsWith(path, kPageStart);
}

}  // namespace

Status RunViewHtml(const ViewArguments& arguments) {
  if (!arguments.force && arguments.html != kStandardInput && HoldsOtherThanPage(ExpandTilde(arguments.html)))
    return InvalidError(arguments.html +
                        " exists and is no page of a view; choose another name, or give --force");
  FEEDFS_ASSIGN(const ShownView view, ShownView::Load(arguments.dataset));
  FEEDFS_ASSIGN(std::vector<Gallery> galleries, ChooseImages(view.catalog(), view.description.profile));
  FEEDFS_TRY(DrawThumbnails(*view.dataset, galleries));
  FEEDFS_ASSIGN(
      const std::string page,
      RenderViewPage(view, CheckReport::Load(arguments.dataset.data_dir, view.catalog()), galleries));
  return SaveOutput(arguments.html, page, arguments.umask, "; choose another --html");
}

}  // namespace feedfs
