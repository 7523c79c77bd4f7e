// The file of an --embeddings flag, and which of its rows is whose.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/hash.h"
#include "views/file_set.h"
#include "views/select/npy.h"

namespace feedfs {

// Where the paths of the rows in the .npy file `path` are listed.
std::string PathListBeside(std::string_view path);
// Likewise their IdentifyFile, which unlike a path tells train/1.png from test/1.png in any view.
std::string IdentitiesBeside(std::string_view path);
// That file. It is tied to the `list` of paths, so that it lapses if another tool writes that.
std::string EncodeIdentities(std::span<const Hash128> files, std::string_view list);

class Embeddings {
 public:
  static constexpr uint32_t kNoRow = UINT32_MAX;

  static Result<Embeddings> Open(const std::string& path, const std::string& encoding = "");

  const Matrix& matrix() const { return matrix_; }
  // By file, for the `wanted` ones. Without a list of paths, the rows follow the byte order of all files, or
  // else of the wanted. A row that is not finite is no one's.
  Result<std::vector<uint32_t>> RowsOf(const FileSet& files, const std::vector<bool>& wanted) const;

 private:
  Result<std::vector<uint32_t>> RowsByIdentity(const FileSet& files) const;
  Result<std::vector<uint32_t>> RowsByPath(const FileSet& files) const;
  Result<std::vector<uint32_t>> RowsInOrder(const FileSet& files, const std::vector<bool>& wanted) const;

  std::string path_;
  Mapping mapping_;
  Matrix matrix_;
  std::optional<StringList> paths_;
  std::vector<std::pair<Hash128, uint32_t>> identities_;  // With their rows, sorted.
};

}  // namespace feedfs
