#include "learn/embedder.h"

#include <cmath>
#include <map>

#include "base/log.h"
#include "catalog/file_identity.h"
#include "learn/embedding_file.h"
#include "learn/image_queue.h"
#include "tables/file_names.h"
#include "tables/path_list.h"
#include "tables/string_list.h"

namespace feedfs {
namespace {

// How many skipped files of one extension get a warning, since each image may have a caption.
constexpr uint64_t kMostNamedOfOneKind = 10;
constexpr size_t kMostRowsAtOnce = 4096;

struct EmbeddedFiles {
  std::vector<FileNumber> numbers;
  StringList paths;
  std::string list;  // Each path and a NUL.
  std::vector<Hash128> identities;
  Hash128 identity;  // Of them all, in their versions.
};

Result<EmbeddedFiles> ListFiles(const Catalog& catalog, std::span<const Origin> origins, Hash128 identity) {
  EmbeddedFiles files;
  FEEDFS_TRY(
      catalog.ForEachFile(kRootEntry, catalog.root().end, [&](const Entry& file, std::string_view path) {
        files.numbers.push_back(file.id);
        files.paths.Add(path);
        files.identities.push_back(IdentifyFile(catalog, origins, file, path));
        files.list.append(path).push_back('\0');
        identity = HashTo128(Encoder()
                                 .Fixed64(identity.high)
                                 .String(path)
                                 .String(WithoutCommit(file.version))
                                 .Varint(file.size)
                                 .String(file.key)
                                 .String(file.member)
                                 .bytes(),
                             identity.low);
        return true;
      }));
  files.identity = identity;
  return files;
}

class Embedder {
 public:
  Embedder(const StringList& paths, ImageQueue& images, Model& model, EmbeddingFile& output)
      : paths_(paths), images_(images), model_(model), output_(output) {}

  Status EmbedBatch(size_t batch_size) {
    std::vector<bool> decoded;
    batch_.clear();
    while (output_.rows_done() + decoded.size() < paths_.size() && decoded.size() < kMostRowsAtOnce &&
           batch_.size() < batch_size * model_.preprocessing().bytes()) {
      const std::string_view path = paths_[output_.rows_done() + decoded.size()];
      const ImageQueue::Item item = images_.Next();
      if (!item.read.ok())
        return item.read.Wrap(fmt::format("cannot read '{}': ", path), "; run this again to go on");
      if (item.prepared.ok()) {
        batch_ += *item.prepared;
      } else {
        NoteSkipped(path, item.prepared.status());
      }
      decoded.push_back(item.prepared.ok());
    }
    FEEDFS_ASSIGN(const std::string embedded, batch_.empty() ? std::string() : model_.Embed(batch_));
    const std::vector<float> none(model_.width(), NAN);
    const size_t row_size = none.size() * sizeof(float);
    std::string rows;
    size_t taken = 0;
    for (const bool has_row : decoded)
      rows.append(has_row ? &embedded[row_size * taken++] : reinterpret_cast<const char*>(none.data()),
                  row_size);
    return output_.Append(rows, decoded.size() - taken);
  }

  void CountUnnamed() const {
    for (const auto& [extension, count] : others_) {
      if (count > kMostNamedOfOneKind)
        LogWarning("skipped {} more that end in '{}' and are no images; --where can leave them out",
                   FormatCount(count - kMostNamedOfOneKind), extension);
    }
  }

 private:
  void NoteSkipped(std::string_view path, const Status& why) {
    const std::string extension(ExtensionOf(path));
    if (extension.empty() || IsNamedAsImage(path) || ++others_[extension] <= kMostNamedOfOneKind)
      LogWarning("skipped '{}': {}", path, why.message());
  }

  const StringList& paths_;
  ImageQueue& images_;
  Model& model_;
  EmbeddingFile& output_;
  std::string batch_;
  std::map<std::string, uint64_t> others_;
};

}  // namespace

Result<uint64_t> EmbedAll(Tree& tree, Model& model, const EmbedJob& job) {
  FEEDFS_ASSIGN(EmbeddedFiles files, ListFiles(tree.catalog, tree.loaded.origins, model.identity()));
  FEEDFS_ASSIGN(EmbeddingFile output, EmbeddingFile::Open({job.output, files.paths.size(), model.width(),
                                                           files.identity, job.umask}));
  files.numbers.erase(files.numbers.begin(),
                      files.numbers.begin() + static_cast<ptrdiff_t>(output.rows_done()));
  ImageQueue images(
      tree, std::move(files.numbers), [&](const Image& image) { return model.preprocessing().Apply(image); },
      2 * job.batch_size + 64);
  Embedder embedder(files.paths, images, model, output);
  while (output.rows_done() < files.paths.size()) {
    job.progress(output.rows_done());
    if (const Status status = embedder.EmbedBatch(job.batch_size); !status.ok()) {
      (void)output.SaveProgress();
      return status;
    }
  }
  embedder.CountUnnamed();
  if (output.skipped() == files.paths.size()) {
    output.Discard();
    return InvalidError("none of the files is an image; if they are archives, give --expand");
  }
  FEEDFS_TRY(output.Finish(AsPathList(std::move(files.list)), files.identities));
  return output.skipped();
}

}  // namespace feedfs
