// The file of an --embeddings flag, and which of its rows is whose.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "views/file_set.h"
#include "views/npy.h"

namespace feedfs {

// Where the paths of the rows in the .npy file `path` are listed.
std::string PathListBeside(std::string_view path);

class Embeddings {
 public:
  static constexpr uint32_t kNoRow = UINT32_MAX;

  static Result<Embeddings> Open(const std::string& path);

  const Matrix& matrix() const { return matrix_; }
  // By file, for the `wanted` ones. Without a list of paths, the rows follow the byte order of all files, or
  // else of the wanted. A row that is not finite is no one's.
  Result<std::vector<uint32_t>> RowsOf(const FileSet& files, const std::vector<bool>& wanted) const;

 private:
  Result<std::vector<uint32_t>> RowsByPath(const FileSet& files) const;
  Result<std::vector<uint32_t>> RowsInOrder(const FileSet& files, const std::vector<bool>& wanted) const;

  std::string path_;
  Mapping mapping_;
  Matrix matrix_;
  std::optional<StringList> paths_;
};

}  // namespace feedfs
