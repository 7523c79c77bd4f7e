// feedfs view show --html
#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/staged_file.h"
#include "cli/commands.h"
#include "cli/view_page.h"
#include "views/store/view_store.h"

namespace feedfs {
namespace {

bool HoldsOtherThanPage(const std::string& path) {
  struct stat info {};
  if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0) return false;
  std::string start(kPageStart.size(), '\0');
  const Result<Fd> file = OpenFile(path, O_RDONLY);
  return !file.ok() || !ReadAt(*file, 0, start).ok() || start != kPageStart;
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
  if (arguments.html == kStandardInput) {
    (void)std::fwrite(page.data(), 1, page.size(), stdout);  // Its errors are looked for at the end.
    return {};
  }
  FEEDFS_TRY(WriteOutput(ExpandTilde(arguments.html), page, arguments.umask)
                 .Wrap("cannot write ", "; choose another --html"));
  LogInfo("wrote {} to {}", FormatSize(page.size()), arguments.html);
  return {};
}

}  // namespace feedfs
