#include "dataset/score_sink.h"

#include "base/log.h"
#include "catalog/file_identity.h"
#include "views/select/known_files.h"

namespace feedfs {
namespace {

Status StoreScores(const Result<ScoreStore>& store, const Tree& tree, const std::string& name,
                   std::span<const Entry> files, std::span<const float> values) {
  FEEDFS_TRY(store.status());
  std::vector<FileScore> scores;
  for (size_t i = 0; i < files.size(); ++i) {
    FEEDFS_ASSIGN(const std::string path, tree.catalog.PathOf(files[i]));
    scores.push_back({IdentifyFile(tree.catalog, tree.loaded.origins, files[i], path), values[i]});
  }
  return store->Add(name, scores);
}

}  // namespace

Status ScoreSink::Store(const Tree& tree, const std::string& name, std::span<const Entry> files,
                        std::span<const float> values) {
  Status status = StoreScores(store_, tree, name, files, values);
  if (!failing_.exchange(!status.ok()) && !status.ok())
    LogWarning("reported scores are not being stored: " + status.message());
  return status;
}

}  // namespace feedfs
