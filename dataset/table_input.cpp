#include "dataset/table_input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backends/web/web_source.h"
#include "base/encoding.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "dataset/inputs.h"
#include "dataset/remote_file.h"
#include "tables/shard_reader.h"
#include "views/annotations/yolo.h"

namespace feedfs {
namespace {

Result<std::string> ReadDescriptor(int fd, const std::string& name) {
  struct stat info {};
  const bool has_end = fstat(fd, &info) == 0 && S_ISREG(info.st_mode);
  return ReadToEnd(fd, name, has_end ? kMaxTableSize : kMaxPipedTableSize);
}

// Views of versions 1 and 2 were made from tables in any of these, and did not record which. A wide one shows
// by a cell that the view's copy has. Empty if the table needs none.
std::string FindEarlierEncoding(std::string_view bytes, const Table& copy) {
  if (DecodeText(bytes).ok()) return "";
  const Table::Column& column = copy.columns.back();
  const std::string_view known = column.name.empty() && copy.rows() > 0 ? column.values[0] : column.name;
  for (const char* encoding : {"UTF-32", "UTF-16LE", "UTF-16BE"}) {
    if (const Result<std::string> text = ConvertToUtf8(bytes, encoding);
        text.ok() && Has(bytes, '\0') && Has(*text, known))
      return encoding;
  }
  return "WINDOWS-1252";
}

Result<std::string> ReadBytes(Recipe::Table& table, const SourceOptions& options) {
  if (table.uri == kStandardInput) return ReadDescriptor(STDIN_FILENO, "it");
  if (IsUrl(table.uri)) {
    FEEDFS_ASSIGN(const auto source, OpenSource(table.uri, options.With(table.settings, true)));
    table.uri = source->name();
    if (!IsUrl(table.uri)) return ReadBytes(table, options);
    if (options.offline) return InvalidError("--offline allows no download; give a local copy");
    table.settings = source->settings();
    return Download(*source, options.retry_for, {kMaxTableSize, "reading the table"});
  }
  const std::string path = ExpandTilde(table.uri);
  FEEDFS_ASSIGN(const Fd file, OpenFile(path, O_RDONLY));
  struct stat info {};
  // A pipe, as from <(command), cannot be read again.
  const bool lasting = fstat(file.get(), &info) == 0 && !S_ISFIFO(info.st_mode) && !S_ISCHR(info.st_mode);
  table.uri = lasting ? ResolvePath(path) : kStandardInput;
  return ReadDescriptor(file.get(), path);
}

// From a data.yaml that is another of the recipe's tables, or from one or a classes.txt up to two folders
// above `folder`.
std::optional<ClassNames> FindClassNames(const Recipe::Table& folder, const Recipe& recipe,
                                         const SourceOptions& options) {
  std::vector<Recipe::Table> places;
  std::ranges::copy_if(recipe.tables, std::back_inserter(places),
                       [](const Recipe::Table& table) { return IsNamedAsYaml(table.uri); });
  for (const char* name : {"data.yaml", "classes.txt"}) {
    for (const std::string_view above : {DirOf(folder.uri), DirOf(DirOf(folder.uri))}) {
      if (!above.ends_with('/'))
        places.push_back({.uri = fmt::format("{}/{}", above, name), .settings = folder.settings});
    }
  }
  const auto names_in = [&](Recipe::Table& place) -> Result<ClassNames> {
    FEEDFS_ASSIGN(const std::string bytes, ReadBytes(place, options));
    if (!IsNamedAsYaml(place.uri)) return ParseClassList(bytes, recipe.encoding);
    FEEDFS_ASSIGN(std::string text, DecodeText(bytes, recipe.encoding));
    FEEDFS_ASSIGN(const Table table, TableOfClassNames(std::move(text)));
    return ClassNamesIn(table);
  };
  for (Recipe::Table& place : places) {
    const Result<ClassNames> names = names_in(place);
    if (!names.ok()) continue;
    LogInfo("{}: the classes are named by {}", folder.name(), place.name());
    return *names;
  }
  return std::nullopt;
}

Result<Table> ReadYoloFolder(const Recipe::Table& table, const Recipe& recipe, const DatasetConfig& config) {
  DatasetConfig own = config;
  own.source_options = OptionsFor(table, recipe, config);
  SourceSet opened;
  FEEDFS_ASSIGN(
      ViewInputs listed,
      GatherViewInputs({.sources = {{.uri = table.uri, .settings = table.settings}}}, own, nullptr, opened));
  FEEDFS_ASSIGN(const FileSet folder, FileSet::Load(std::move(listed.inputs)));
  return YoloTableOf(folder, *listed.bytes,
                     [&] { return FindClassNames(table, recipe, own.source_options); });
}

}  // namespace

Result<TableInput> LoadTable(Recipe::Table& table, const Recipe& recipe, const DatasetConfig& config,
                             const Catalog* previous, size_t number) {
  const SourceOptions options = OptionsFor(table, recipe, config);
  const auto stored = [&](const char* reason) -> Result<TableInput> {
    LogInfo("using the view's copy of {}, since that {}", table.name(), reason);
    FEEDFS_ASSIGN(Table copy, StoredTable(*previous, number));
    return TableInput(std::move(copy));
  };
  if (previous != nullptr && table.uri == kStandardInput) return stored("cannot be read again");
  if (previous != nullptr && options.offline && IsUrl(table.uri)) return stored("takes a download");
  if (previous != nullptr && Has(table.uri, kQueryMark)) return stored("has a query, which is not stored");
  const std::string typed = table.uri;
  Result<std::string> bytes = ReadBytes(table, options);
  if (bytes.status().cause().second == EISDIR) {
    FEEDFS_ASSIGN(Table labels,
                  ReadYoloFolder(table, recipe, config).Wrap("cannot read the table " + table.name() + ": "));
    return TableInput(std::move(labels));
  }
  if (bytes.ok() && IsShard(*bytes)) {
    FEEDFS_ASSIGN(Table columns, TableOfShard(*bytes).Wrap("cannot read " + table.name() + ": "));
    return TableInput(std::move(columns));
  }
  if (bytes.ok() && previous != nullptr && recipe.is_migrated && (recipe.encoding + table.encoding).empty()) {
    FEEDFS_ASSIGN(const Table copy, StoredTable(*previous, number));
    table.encoding = FindEarlierEncoding(*bytes, copy);
  }
  if (bytes.ok()) {
    FEEDFS_ASSIGN(std::string text,
                  DecodeTable(*bytes, table.name(), FirstOf({table.encoding, recipe.encoding})));
    if (!IsNamedAsYaml(table.uri)) return TableInput(std::move(text));
    FEEDFS_ASSIGN(Table names, TableOfClassNames(std::move(text)).Wrap("cannot read " + table.name() + ": "));
    return TableInput(std::move(names));
  }
  const bool gone = bytes.status().code() == Code::kNotFound;
  if (previous != nullptr && gone) return stored("is gone");
  // A URL that was not understood may hold a secret.
  const bool shown = !IsUrl(typed) || table.uri != typed || !HasAnyOf(typed, "@?");
  return bytes.status().Wrap("cannot read the table" + (shown && !gone ? " " + table.name() : "") + ": ",
                             gone ? "; check --labels" : "");
}

}  // namespace feedfs
