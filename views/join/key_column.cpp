#include "views/join/key_column.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/path.h"
#include "base/text.h"
#include "tables/file_names.h"
#include "tables/unicode.h"
#include "views/join/key_match.h"

namespace feedfs {
namespace {

std::string_view LastPart(std::string_view key) {
  while (key.ends_with('/') || key.ends_with('\\')) key.remove_suffix(1);
  const auto separator = std::find_if(key.rbegin(), key.rend(), [](char c) { return c == '/' || c == '\\'; });
  return key.substr(key.rend() - separator);
}

uint64_t HashOfName(std::string_view cell) {
  return cell.starts_with(kFileUrl) ? HashOfAnyCase(NameOf(NormaliseKey(cell)))
                                    : HashOfAnyCase(LastPart(cell));
}

HashChains IndexNames(const FileSet& files) {
  std::vector<uint64_t> hashes(2 * size_t{files.size()});
  for (FileId file = 0; file < files.size(); ++file) {
    const std::string_view name = NameOf(files.paths[file]);
    hashes[file] = HashOfAnyCase(name);
    hashes[files.size() + file] = HashOfAnyCase(WithoutExtension(name));
    if (const std::string_view bare = WithoutFormats(name); bare != WithoutExtension(name))
      hashes.push_back(HashOfAnyCase(bare));
  }
  return HashChains(hashes);
}

bool IsDigits(std::string_view text) { return !text.empty() && HasOnly(text, "0123456789"); }

bool IsAnyOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return IsIn(FoldCase(name), names);
}

// As pandas and R save them.
bool IsNamedAsRowNumbers(const Table::Column& column) {
  return IsAnyOf(column.name, {"", "unnamed: 0", "index", "level_0", "...1"});
}

bool IsLabels(const Table::Column& column) {
  return IsAnyOf(column.name, {"label", "labels", "class", "target"});
}

struct Score {
  size_t column = 0;
  uint64_t points = 0;
  uint64_t bytes = 0;
};

Score ScoreColumn(const FileSet& files, const HashChains& names, const Table& table, size_t column) {
  constexpr uint64_t kPerName = 16;
  constexpr uint64_t kPerStem = 4;
  const StringList& values = table.columns[column].values;
  Score score{column};
  std::vector<bool> seen(3 * size_t{files.size()});
  std::vector<uint64_t> hashes(values.size());
  for (size_t row = 0; row < values.size(); ++row) hashes[row] = HashOfName(values[row]);
  const std::vector<uint32_t> items = names.FirstOfEach(hashes);
  for (size_t row = 0; row < values.size(); ++row) {
    const uint32_t item = items[row];
    if (item == HashChains::kEnd || seen[item]) continue;
    seen[item] = true;
    score.points += item < files.size() ? kPerName : kPerStem;
    score.bytes += values[row].size();
  }
  if (IsNamedAsRowNumbers(table.columns[column])) score.points /= kPerStem;
  if (table.columns.size() > 1 && IsLabels(table.columns[column])) score.points = 0;
  return score;
}

// What is left of a key that is slightly off: 17 of 017, of 17.0 and of 17.png.
std::string_view Gist(std::string_view key) {
  key = WithoutExtension(LastPart(key));
  while (key.size() > 1 && key.front() == '0') key.remove_prefix(1);
  return key;
}

// Numbers match numbered files by chance. Returns a column that has as good a claim as `numbers`, and says
// otherwise.
std::optional<size_t> FindRival(const FileSet& files, const Table& table, size_t numbers) {
  constexpr size_t kLookedAt = 200;
  const StringList& keys = table.columns[numbers].values;
  const size_t rows = std::min(kLookedAt, keys.size());
  for (size_t row = 0; row < rows; ++row) {
    if (!IsDigits(keys[row])) return std::nullopt;
  }
  std::unordered_map<std::string_view, bool> is_file;
  for (const Table::Column& column : table.columns) {
    for (size_t row = 0; row < rows; ++row) is_file[Gist(column.values[row])] = false;
  }
  for (FileId file = 0; file < files.size(); ++file) {
    if (const auto found = is_file.find(Gist(files.paths[file])); found != is_file.end())
      found->second = true;
  }
  const bool counting = IsNamedAsRowNumbers(table.columns[numbers]);
  for (size_t number = 0; number < table.columns.size(); ++number) {
    const StringList& values = table.columns[number].values;
    std::unordered_set<std::string_view> claimed;
    bool differs = false;
    for (size_t row = 0; row < rows; ++row) {
      const std::string_view value = values[row];
      const bool has_extension =
          WithoutExtension(value) != value && std::isalpha(static_cast<unsigned char>(value.back())) != 0;
      const bool off = has_extension || value.ends_with(".0") ||
                       (value.size() > 1 && value.starts_with('0') && IsDigits(value));

      if (is_file[Gist(value)] ? off || counting : has_extension && counting) claimed.insert(value);
      differs |= Gist(value) != Gist(keys[row]);
    }
    if (differs && !IsLabels(table.columns[number]) && 3 * claimed.size() > 2 * rows) return number;
  }
  return std::nullopt;
}

bool Agree(const StringList& a, const StringList& b) {
  for (size_t row = 0; row < a.size(); ++row) {
    const std::string_view x = LastPart(a[row]);
    const std::string_view y = LastPart(b[row]);
    if (x != y && WithoutExtension(x) != y && x != WithoutExtension(y)) return false;
  }
  return true;
}

bool IsKeyRatherThanName(const HashChains& names, const Table::Column& column) {
  const std::string_view name = LastPart(column.name);
  if (name.empty()) return false;
  const std::string_view extension = ExtensionOf(name);
  const bool like_the_rest =
      !extension.empty() && column.values.size() > 0 && column.values[0].ends_with(extension);
  // A file may happen to be called label.csv or image.png.
  const bool may_be_a_word =
      std::ranges::none_of(name, [](char c) { return c == '.' || (c >= '0' && c <= '9'); });
  const bool words_below = column.values.size() == 0 || !HasAnyOf(column.values[0], ".0123456789");
  const bool numbered =
      IsDigits(name) && name != "0" && column.values.size() > 0 && IsDigits(column.values[0]);
  return like_the_rest || numbered ||
         (names.First(HashOfAnyCase(name)) != HashChains::kEnd && (!may_be_a_word || words_below));
}

}  // namespace

FileNames::FileNames(const FileSet& files) : files_(files.size()), index_(IndexNames(files)) {}

TableHints::Naming FileNames::NamingOf(std::string_view cell) const {
  const uint32_t item = cell.empty() ? HashChains::kEnd : index_.First(HashOfName(cell));
  if (item == HashChains::kEnd) return TableHints::Naming::kNone;
  return item < files_ ? TableHints::Naming::kName : TableHints::Naming::kStem;
}

void TurnHeaderIntoRow(Table& table) {
  for (Table::Column& column : table.columns) {
    StringList values;
    values.Add(column.name);
    for (size_t row = 0; row < column.values.size(); ++row) values.Add(column.values[row]);
    column = {"", std::move(values)};
  }
  table.header = Table::Header::kNone;
}

Result<std::vector<size_t>> FindKeyColumns(const FileSet& files, const FileNames& file_names, Table& table) {
  const HashChains& names = file_names.index();
  std::vector<Score> scores;
  for (size_t column = 0; column < table.columns.size(); ++column)
    scores.push_back(ScoreColumn(files, names, table, column));
  const Score best = *std::ranges::max_element(scores, {}, &Score::points);
  if (table.header == Table::Header::kFirstRow && IsKeyRatherThanName(names, table.columns[best.column])) {
    TurnHeaderIntoRow(table);
  } else if (best.points == 0) {
    return std::vector<size_t>();
  }
  std::erase_if(scores, [&](const Score& score) {
    return score.column != best.column && 3 * score.points <= 2 * best.points;
  });
  std::ranges::stable_sort(scores, std::greater(), &Score::bytes);
  const auto name_of = [&](size_t i) {
    return table.columns[i].name.empty() ? fmt::format("column{}", i + 1) : table.columns[i].name;
  };
  if (const std::optional<size_t> rival = FindRival(files, table, best.column)) {
    return InvalidError(
        "{} matches the files, but may only number the rows, and {} has values such as {}; "
        "choose one with --on, or ignore its extensions with --on {}",
        Quoted(name_of(best.column)), Quoted(name_of(*rival)), Quoted(table.columns[*rival].values[0]),
        ShellQuote("stem(" + name_of(*rival) + ")"));
  }
  std::vector<size_t> columns;
  for (const Score& score : scores) {
    if (!Agree(table.columns[score.column].values, table.columns[best.column].values)) {
      return InvalidError("both {} and {} name files; choose one with --on", Quoted(name_of(best.column)),
                          Quoted(name_of(score.column)));
    }
    columns.push_back(score.column);
  }
  return columns;
}

}  // namespace feedfs
