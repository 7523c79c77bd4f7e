#include "check/check.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/log.h"
#include "check/subject.h"
#include "dataset/dataset.h"
#include "dataset/input_bytes.h"
#include "tables/unicode.h"
#include "views/field.h"
#include "views/join/key_match.h"

namespace feedfs {
namespace {

// A stale file is a finding already, and reads as empty.
class BytesOfFreshFiles : public FileBytes {
 public:
  BytesOfFreshFiles(const Subject& subject, const DatasetConfig& config)
      : subject_(subject), bytes_(NewInputBytes(config)) {}

  Status Read(const FileSet& files, std::span<const FileId> wanted, uint64_t most,
              const Take& take) override {
    std::vector<size_t> indexes;
    std::vector<FileId> fresh;
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (subject_.is_stale[wanted[i]]) {
        FEEDFS_TRY(take(i, std::string()));
      } else {
        indexes.push_back(i);
        fresh.push_back(wanted[i]);
      }
    }
    return bytes_->Read(files, fresh, most, [&](size_t i, Result<std::string> bytes) {
      return take(indexes[i], std::move(bytes));
    });
  }

 private:
  const Subject& subject_;
  const std::unique_ptr<FileBytes> bytes_;
};

// An empty label file says that there is nothing to see.
void FindEmptyFiles(Subject& subject) {
  for (FileId file = 0; file < subject.files.size(); ++file) {
    const std::string_view path = subject.files.paths[file];
    if (subject.files.files[file].size == 0 && !subject.is_stale[file] &&
        (KindOfFile(path) < kTextKind || subject.IsMain(file)))
      subject.Add(Problem::kEmpty, file, "it has no bytes");
  }
}

Status CheckStructure(Subject& subject, const DatasetConfig& config) {
  BytesOfFreshFiles bytes(subject, config);
  const auto add_fault = [&](FileId file, const Status& fault) {
    subject.Add(Problem::kBadLabels, file, fault.message());
  };
  FEEDFS_ASSIGN(
      subject.annotations,
      Annotations::Find(subject.files, bytes, {.encoding = config.recipe.encoding, .on_fault = add_fault}));
  std::vector<bool> samples(subject.files.size());
  for (FileId file = 0; file < subject.files.size(); ++file)
    samples[file] = subject.files.files[file].is_sample();
  subject.groups = DefaultGroups::Of(subject.files, samples);
  FindEmptyFiles(subject);
  FindMissingPartners(subject);
  FindMissingClasses(subject);
  return CheckLabels(subject, bytes);
}

// By their keys, as those are spelt. No row has more than one line.
std::map<std::string, std::string_view> RowsWithProblems(std::string_view table) {
  std::map<std::string, std::string_view> rows;
  for (const std::string_view row : SplitLines(table)) {
    if (row.empty() || row == kCheckTableHeader || row.ends_with(",,")) continue;
    size_t end = 0;
    for (bool is_quoted = false; end < row.size() && (is_quoted || row[end] != ','); ++end)
      is_quoted ^= row[end] == '"';
    rows.emplace(row.substr(0, end), row);
  }
  return rows;
}

// A sample goes whole, or a mask would be left without its picture. `findings` are sorted.
Result<std::string> TableOf(const Subject& subject, std::string_view earlier) {
  const FileSet& files = subject.files;
  std::vector<FileId> lead = subject.groups.lead;
  for (const YoloData::Image& image : subject.annotations.yolo.images) {
    if (image.labels != kNoFileId) lead[image.labels] = image.file;
  }
  std::map<FileId, const Finding*> by_file;
  std::map<FileId, const Finding*> by_sample;
  for (const Finding& finding : subject.findings) {
    if (finding.file == kNoFileId) continue;
    by_file.emplace(finding.file, &finding);
    if (finding.spoils_sample) by_sample.emplace(lead[finding.file], &finding);
  }
  FEEDFS_ASSIGN(const std::string_view attachment, subject.tree.catalog->Attachment(kSourcePaths));
  Decoder in(attachment);
  const StringList source_paths = attachment.empty() ? StringList() : StringList::DecodeFrom(in);
  const StringList& paths = attachment.empty() ? files.paths : source_paths;

  // A file may have several paths in the tree, and one with a problem counts.
  std::vector<std::tuple<std::string_view, bool, FileId>> rows;
  for (FileId file = 0; file < files.size(); ++file) {
    if (files.files[file].is_sample())
      rows.emplace_back(paths[file], !by_file.contains(file) && !by_sample.contains(lead[file]), file);
  }
  std::ranges::sort(rows);
  std::string table = fmt::format("{}\n", kCheckTableHeader);
  // What an earlier table has kept out of this tree stays out.
  std::map<std::string, std::string_view> left_out;
  if (Field::Find(files, SplitAt(kCheckTableHeader, ',').first)) left_out = RowsWithProblems(earlier);
  std::string_view latest;
  for (const auto& [path, is_clean, file] : rows) {
    if (std::exchange(latest, path) == path) continue;
    const std::string key = CsvKeyOf(path);
    table += key;
    left_out.erase(key);
    if (is_clean) {
      table += ",,\n";
      continue;
    }
    const Finding& finding = *(by_file.contains(file) ? by_file.at(file) : by_sample.at(lead[file]));
    const std::string detail = finding.path == files.paths[file]
                                   ? finding.detail
                                   : fmt::format("in its sample, '{}': {}", finding.path, finding.detail);
    table += fmt::format(",{},{}\n", TextOf(finding.problem).key, QuoteCell(Printable(detail)));
  }
  for (const auto& [key, row] : left_out) table.append(row).append("\n");
  return table;
}

}  // namespace

Result<Checked> CheckDataset(DatasetConfig config, const CheckOptions& options) {
  const WallTime began = WallNow();
  config.is_inspected = true;
  FEEDFS_ASSIGN(Recipe recipe, RecipeOf(config));
  if (options.wants_table && recipe.Summarises()) {
    return InvalidError(
        "a filter by the table would change which samples this recipe chooses; store them with 'feedfs view "
        "create', and check that view");
  }
  FEEDFS_ASSIGN(const auto dataset, Dataset::Load(std::move(recipe), config));
  const LoadedTree& tree = dataset->loaded();
  const Catalog& catalog = *tree.catalog;
  if (catalog.root().files == 0) return NothingIsLeft();
  FEEDFS_ASSIGN(FileSet files,
                FileSet::Load({{catalog.info().source, tree.catalog, catalog.root(), "", tree.origins}}));
  FEEDFS_ASSIGN(CatalogLabels labels, CatalogLabels::Of(catalog));
  Subject subject{tree, std::move(files), std::move(labels)};
  if (config.source_options.offline) {
    LogInfo("--offline allows no listing, so files that have changed are not looked for");
  } else if (catalog.info().listed_at < began) {
    FEEDFS_TRY(FindStaleFiles(subject, config));
  }
  FEEDFS_TRY(CheckStructure(subject, config));
  Checked checked{{.files = catalog.root().files, .is_quick = options.is_quick, .checked_at = began}};
  if (!options.is_quick) {
    FEEDFS_ASSIGN(checked.report.bytes_read, CheckContents(subject, config));
  }

  const auto key = [](const Finding& finding) {
    return std::tie(finding.problem, finding.path, finding.detail);
  };
  std::ranges::sort(subject.findings, {}, key);
  subject.findings.erase(std::ranges::unique(subject.findings, {}, key).begin(), subject.findings.end());
  if (options.wants_table) {
    FEEDFS_ASSIGN(checked.table, TableOf(subject, options.earlier_table));
  }
  for (const Finding& finding : subject.findings)
    ++checked.report.counts.at(static_cast<size_t>(finding.problem));
  checked.report.findings = std::move(subject.findings);
  if (const Status saved = checked.report.Save(config.data_dir, catalog); !saved.ok())
    LogWarning("the findings are not kept for 'feedfs view show --html': " + saved.message());
  return checked;
}

}  // namespace feedfs
