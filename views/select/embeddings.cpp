#include "views/select/embeddings.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "base/cores.h"
#include "base/log.h"
#include "tables/path_list.h"
#include "tables/unicode.h"
#include "views/join/key_match.h"
#include "views/select/known_files.h"

namespace feedfs {
namespace {

// Beyond it, a squared distance could overflow.
constexpr float kLargestValue = 1e16F;

void ForgetUnusableRows(const Matrix& matrix, std::vector<uint32_t>& rows) {
  constexpr size_t kShare = 4096;
  RunOnCores((rows.size() + kShare - 1) / kShare, [&](size_t share) {
    std::vector<float> values(matrix.width());
    for (uint32_t& row :
         std::span(rows).subspan(share * kShare, std::min(kShare, rows.size() - share * kShare))) {
      if (row == Embeddings::kNoRow) continue;
      matrix.Load(row, values.data());
      if (!std::ranges::all_of(values, [](float value) { return std::abs(value) < kLargestValue; }))
        row = Embeddings::kNoRow;
    }
  });
}

std::string WithoutNpy(std::string_view path) {
  return std::string(ToLower(path).ends_with(".npy") ? path.substr(0, path.size() - 4) : path);
}

// None unless `bytes` belong to `list`.
std::vector<std::pair<Hash128, uint32_t>> DecodeIdentities(std::string_view bytes, std::string_view list,
                                                           uint64_t rows) {
  const std::string header = EncodeIdentities({}, list);
  std::vector<std::pair<Hash128, uint32_t>> identities;
  if (!bytes.starts_with(header) || bytes.size() != header.size() + rows * sizeof(Hash128)) return identities;
  for (Decoder in(bytes.substr(header.size())); identities.size() < rows;)
    identities.emplace_back(Hash128{in.Fixed64(), in.Fixed64()}, identities.size());
  std::ranges::sort(identities);
  return identities;
}

bool HasAnyRow(const std::vector<uint32_t>& rows) {
  return std::ranges::any_of(rows, [](uint32_t row) { return row != Embeddings::kNoRow; });
}

}  // namespace

std::string PathListBeside(std::string_view path) { return WithoutNpy(path) + ".paths.txt"; }
std::string IdentitiesBeside(std::string_view path) { return WithoutNpy(path) + ".ids"; }

std::string EncodeIdentities(std::span<const Hash128> files, std::string_view list) {
  Encoder out;
  out.Raw("feedfs ids 1\n").Fixed64(HashTo64(list));
  for (const Hash128& file : files) out.Fixed64(file.high).Fixed64(file.low);
  return out.Take();
}

Result<Embeddings> Embeddings::Open(const std::string& path, const std::string& encoding) {
  const auto refusal = [&](const std::string& cause) {
    return InvalidError("cannot use --embeddings {}: {}", path, cause);
  };
  if (IsUrl(path)) return refusal("it is a URL; download it first, or give its path in a mount");
  if (struct stat info{}; stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode))
    return refusal("it is a folder or a pipe; give a plain .npy file");
  FEEDFS_ASSIGN(const Fd file, OpenFile(path, O_RDONLY).Wrap("cannot read ", "; check --embeddings"));
  Embeddings embeddings;
  embeddings.path_ = path;
  FEEDFS_ASSIGN(embeddings.mapping_, Mapping::Of(file));
  Result<Matrix> matrix = Matrix::Parse(embeddings.mapping_.bytes());
  if (!matrix.ok()) return refusal(matrix.status().message());
  if (matrix->rows() > kMaxRows)
    return refusal("it has more than the limit of " + FormatCount(kMaxRows, "row"));
  embeddings.matrix_ = *std::move(matrix);

  const std::string list = PathListBeside(path);
  Result<std::string> text = ReadFile(list, kLargestPathList);
  if (text.status().code() == Code::kNotFound) return embeddings;
  if (const Result<std::string> ids = ReadFile(IdentitiesBeside(path), kLargestPathList);
      ids.ok() && text.ok())
    embeddings.identities_ = DecodeIdentities(*ids, *text, embeddings.matrix_.rows());
  if (text.ok()) text = DecodePathList(*std::move(text), encoding);
  if (!text.ok()) return refusal(text.status().message());
  StringList& paths = embeddings.paths_.emplace();
  for (const std::string_view line : SplitPathList(*text)) paths.Add(line);
  if (paths.size() == embeddings.matrix_.rows()) return embeddings;
  return refusal(fmt::format("it has {}, but {} has {}; write both again, or remove that list",
                             FormatCount(embeddings.matrix_.rows(), "row"), list,
                             FormatCount(paths.size(), "path")));
}

Result<std::vector<uint32_t>> Embeddings::RowsByIdentity(const FileSet& files) const {
  std::vector<uint32_t> rows;
  FEEDFS_TRY(ForEachIdentity(files.inputs, [&](std::string_view, const Hash128& file) {
    const auto found = std::ranges::lower_bound(identities_, std::pair(file, uint32_t{0}));
    rows.push_back(found != identities_.end() && found->first == file ? found->second : kNoRow);
  }));
  if (HasAnyRow(rows)) return rows;
  return InvalidError(
      "{} was made from other objects than these; embed this source, "
      "or if it is a copy of that one, remove {} to go by the paths",
      path_, IdentitiesBeside(path_));
}

// As they are, if any is a file's. Otherwise the source is another folder or a split, and they count as keys
// do.
Result<std::vector<uint32_t>> Embeddings::RowsByPath(const FileSet& files) const {
  std::vector<uint32_t> rows(files.size(), kNoRow);
  std::unordered_map<std::string_view, uint32_t> by_path(paths_->size());
  for (uint32_t row = 0; row < paths_->size(); ++row) by_path.emplace((*paths_)[row], row);
  for (FileId file = 0; file < files.size(); ++file) {
    if (const auto found = by_path.find(files.paths[file]); found != by_path.end())
      rows[file] = found->second;
  }
  if (HasAnyRow(rows)) return rows;
  const Result<KeyMatches> matches = MatchKeys(files, *paths_, KeyPart::kWhole);
  std::vector<bool> taken(paths_->size());
  for (const auto& [file, row] : matches.ok() ? matches->pairs : std::vector<KeyMatches::Pair>()) {
    if (taken[row] || rows[file] != kNoRow) {
      return InvalidError("it is not clear whether {} in {} is {}; embed this very source",
                          Quoted((*paths_)[row]), PathListBeside(path_), files.Describe(file));
    }
    taken[row] = true;
    rows[file] = row;
  }
  if (HasAnyRow(rows) && !matches->ignored_prefix.empty())
    LogWarning("the paths in {} match only without {}; check that they are these files'",
               PathListBeside(path_), Quoted(matches->ignored_prefix));
  if (HasAnyRow(rows)) return rows;
  return InvalidError(
      "the paths in {}, such as {}, are not this source's, such as {}; embed this very source",
      PathListBeside(path_), Quoted((*paths_)[0]), files.Describe(0));
}

Result<std::vector<uint32_t>> Embeddings::RowsInOrder(const FileSet& files,
                                                      const std::vector<bool>& wanted) const {
  std::vector<FileId> order(files.size());
  std::iota(order.begin(), order.end(), 0);
  const auto path_of = [&](FileId file) { return files.paths[file]; };
  if (!std::ranges::is_sorted(order, {}, path_of)) std::ranges::stable_sort(order, {}, path_of);
  if (order.size() != matrix_.rows()) std::erase_if(order, [&](FileId file) { return !wanted[file]; });
  if (order.size() != matrix_.rows()) {
    return InvalidError(
        "{} has {}, but the source has {}; give a row for each line of "
        "'feedfs ls', or list the rows' paths in {}",
        path_, FormatCount(matrix_.rows(), "row"), FormatCount(files.size(), "file"), PathListBeside(path_));
  }
  if (order.size() != files.size())
    LogInfo("the rows of {} are taken for the files that pass --where", path_);
  std::vector<uint32_t> rows(files.size(), kNoRow);
  for (uint32_t row = 0; row < order.size(); ++row) rows[order[row]] = row;
  return rows;
}

Result<std::vector<uint32_t>> Embeddings::RowsOf(const FileSet& files,
                                                 const std::vector<bool>& wanted) const {
  FEEDFS_ASSIGN(std::vector<uint32_t> rows, !identities_.empty() ? RowsByIdentity(files)
                                            : paths_             ? RowsByPath(files)
                                                                 : RowsInOrder(files, wanted));
  for (FileId file = 0; file < files.size(); ++file) {
    if (!wanted[file]) rows[file] = kNoRow;
  }
  ForgetUnusableRows(matrix_, rows);
  return rows;
}

}  // namespace feedfs
