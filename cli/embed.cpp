// feedfs embed
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/log.h"
#include "base/progress.h"
#include "cli/commands.h"
#include "dataset/dataset.h"
#include "learn/embedder.h"
#include "views/select/embeddings.h"

namespace feedfs {
namespace {

Status CheckEmbedOutput(const std::string& path) {
  if (IsUrl(path) || !ToLower(path).ends_with(".npy"))
    return InvalidError("-o is a local file whose name ends in .npy");
  const std::string resolved = ResolvePath(path);
  struct stat info {};
  const bool exists = stat(path.c_str(), &info) == 0;
  if (exists && !S_ISREG(info.st_mode)) return InvalidError(path + " is no plain file; choose another -o");
  if (exists && info.st_size > 0 && access(IdentitiesBeside(path).c_str(), F_OK) != 0)
    return InvalidError(path + " exists, and feedfs embed did not write it; remove it, or choose another -o");
  const std::string folder(FolderOf(resolved));
  if (access(folder.c_str(), W_OK) == 0) return {};
  return InvalidError(ErrnoStatus(errno, "cannot write in " + folder).message() + "; choose another -o");
}

}  // namespace

Status RunEmbed(const EmbedArguments& arguments) {
  (void)std::signal(SIGPIPE, SIG_IGN);
  const std::string output = ExpandTilde(arguments.output);
  FEEDFS_TRY(CheckEmbedOutput(output));
  FEEDFS_ASSIGN(Recipe recipe, RecipeOf(arguments.dataset));
  FEEDFS_ASSIGN(const std::unique_ptr<Model> model,
                Model::Start(ExpandTilde(arguments.model), arguments.device, arguments.preprocessing));
  FEEDFS_ASSIGN(const auto dataset, Dataset::Load(std::move(recipe), arguments.dataset));
  const uint64_t files = dataset->catalog().root().files;
  if (files == 0) return NothingIsLeft();
  FEEDFS_TRY(dataset->Start());
  LogInfo("embedding {} on {}: {}", FormatCount(files, "file"), model->device(),
          model->preprocessing().Describe());
  std::optional<Progress> progress("embedding");
  FEEDFS_ASSIGN(const uint64_t skipped, EmbedAll(*dataset->root(), *model,
                                                 {output, arguments.batch_size, arguments.umask,
                                                  [&](uint64_t done) { progress->Files(done, files); }}));
  progress.reset();
  fmt::print("Wrote {} of {} to {}, and their paths to {}.\n", FormatCount(files, "row"),
             FormatCount(model->width(), "number"), Printable(output), Printable(PathListBeside(output)));
  if (skipped > 0) fmt::print("Skipped {}, whose rows are NaN.\n", FormatCount(skipped, "file"));
  return {};
}

}  // namespace feedfs
