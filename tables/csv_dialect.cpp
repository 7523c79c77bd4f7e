#include "tables/csv_dialect.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/path.h"
#include "base/text.h"
#include "tables/file_names.h"
#include "tables/numbers.h"

namespace feedfs {
namespace {

constexpr size_t kRowsSampled = 200;
constexpr size_t kMostTitleRows = 50;

using Cells = std::vector<std::string>;
using Naming = TableHints::Naming;

// The first rows, as one delimiter splits them.
class Trial {
 public:
  Trial(std::string_view text, char delimiter, const TableHints& hints) : hints_(hints), dialect_{delimiter} {
    for (const Quoting quoting : {Quoting::kStrict, Quoting::kLenient, Quoting::kNone}) {
      rows_.clear();
      const Status read =
          ForEachCsvRow(text, delimiter, quoting, [&](std::span<const std::string> cells, size_t) {
            rows_.emplace_back(cells.begin(), cells.end());
            return rows_.size() < kRowsSampled;
          });
      if (read.ok()) break;
    }
    std::map<size_t, size_t> widths;
    for (const Cells& row : rows_) {
      if (row.size() >= narrowest()) ++widths[row.size()];
    }
    for (const auto& [width, rows] : widths) {
      divided_ += rows;
      if (rows > regular_rows_) std::tie(usual_width_, regular_rows_) = std::tie(width, rows);
    }
    if (divided_ == 0) return;
    FindKey();
    FindTop();
  }

  // Rows whose last cells are empty may be the majority, but then the files or the header show it.
  bool divides() const {
    return divided_ > 0 && (naming_rows_ > 0 || mentions_ > 0 || 2 * divided_ >= rows_.size());
  }
  size_t naming_rows() const { return naming_rows_; }
  auto merit() const { return std::tuple(naming_rows_, mentions_, regular_rows_); }
  const CsvDialect& dialect() const { return dialect_; }

 private:
  size_t narrowest() const { return dialect_.delimiter == kNoDelimiter ? 1 : 2; }
  std::string_view KeyOf(const Cells& row) const {
    return *dialect_.key < row.size() ? std::string_view(row[*dialect_.key]) : "";
  }

  // Whole names count for more than stems, which may be numbers that match by chance.
  void FindKey() {
    std::map<size_t, std::set<std::string_view>> seen;
    std::map<size_t, size_t> points;
    for (const Cells& row : rows_) {
      for (size_t column = 0; column < row.size(); ++column) {
        const Naming naming = hints_.names_file(row[column]);
        if (naming != Naming::kNone && seen[column].insert(row[column]).second)
          points[column] += naming == Naming::kName ? 4 : 1;
      }
    }
    if (points.empty()) return;
    dialect_.key = std::ranges::max_element(points, {}, [](const auto& item) { return item.second; })->first;
    std::vector<size_t> naming;
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (hints_.names_file(KeyOf(rows_[row])) != Naming::kNone) naming.push_back(row);
    }
    while (!naming.empty() && NamesFileByChance(rows_[naming.front()], KeyOf(rows_[naming.back()])))
      naming.erase(naming.begin());
    naming_rows_ = naming.size();
    if (!naming.empty()) first_naming_ = naming.front();
  }

  // The header "image" is not the file image.png, and a table's title may be its own name.
  bool NamesFileByChance(const Cells& row, std::string_view later_key) const {
    const std::string_view key = KeyOf(row);
    if (hints_.names_file(key) == Naming::kName) return row.size() == 1 && key == NameOf(hints_.name);
    return hints_.names_file(later_key) == Naming::kName
               ? !IsShapedLike(key, later_key) && !(HasDigit(key) && key != "0")
               : !HasDigit(key) && (HasDigit(later_key) || hints_.is_column(key));
  }

  void FindTop() {
    const std::string_view key = first_naming_ ? KeyOf(rows_[*first_naming_]) : "";
    // Rows for files that the source lacks look like the others.
    size_t data = first_naming_.value_or(std::min(rows_.size(), kMostTitleRows));
    while (first_naming_ && data > 0 && IsShapedLike(KeyOf(rows_[data - 1]), key) && (data > 1 || key != "0"))
      --data;
    // If keys are mere words, such rows cannot be told from the header, which then is the first candidate.
    const bool prefers_last = IsShapedLike(key, key);
    std::optional<std::tuple<size_t, bool, size_t>> best;
    for (size_t index = 0; index < data; ++index) {
      const Cells& row = rows_[index];
      const auto mentions = static_cast<size_t>(std::ranges::count_if(row, hints_.is_column));
      const bool is_wide = row.size() >= usual_width_;
      if (row.size() < narrowest() || (!is_wide && mentions == 0)) continue;
      const std::tuple merit(mentions, is_wide, prefers_last ? row.size() - std::ranges::count(row, "") : 0);
      if (best && (merit < *best || (merit == *best && !prefers_last))) continue;
      best = merit;
      dialect_.top = index;
      mentions_ = mentions;
    }
    dialect_.top_is_data = !best && first_naming_;
    if (dialect_.top_is_data) dialect_.top = data;
    for (size_t index = dialect_.top; index < rows_.size(); ++index)
      dialect_.width = std::max(dialect_.width, rows_[index].size());
    dialect_.width = std::min(dialect_.width, std::max(usual_width_, rows_[dialect_.top].size()));
  }

  const TableHints& hints_;
  CsvDialect dialect_;
  std::vector<Cells> rows_;
  size_t divided_ = 0;
  size_t usual_width_ = 0;
  size_t regular_rows_ = 0;
  size_t naming_rows_ = 0;
  std::optional<size_t> first_naming_;
  size_t mentions_ = 0;  // In the header.
};

// As in "a.jpg 0", and not as in "my cat.jpg".
bool IsListWithSpaces(std::string_view text) {
  size_t rows = 0;
  size_t fitting = 0;
  const Status read =
      ForEachCsvRow(text, ' ', Quoting::kLenient, [&](std::span<const std::string> cells, size_t) {
        const bool ends_in_name = Has(cells.back(), '.') && !ParseNumber(cells.back());
        fitting += cells.size() > 1 && Has(cells.front(), '.') && !ends_in_name ? 1 : 0;
        return ++rows < kRowsSampled;
      });
  return read.ok() && fitting > 0 && fitting + 1 >= rows;
}

}  // namespace

bool IsShapedLike(std::string_view cell, std::string_view key) {
  if (Has(cell, ' ') && !Has(key, ' ')) return false;
  if (WithoutExtension(key) != key)
    return WithoutExtension(cell) != cell && KindOfFile(cell) == KindOfFile(key);
  return ParseUnsigned(key) ? ParseUnsigned(cell).has_value()
                            : HasDigit(key) && HasDigit(cell) &&
                                  (cell.size() == key.size() || LettersOf(cell) == LettersOf(key));
}

CsvDialect CsvDialect::Of(std::string_view text, std::string_view delimiters, const TableHints& hints) {
  std::optional<Trial> best;
  for (const char delimiter : delimiters) {
    Trial trial(text, delimiter, hints);
    if (trial.divides() && (!best || trial.merit() > best->merit())) best.emplace(std::move(trial));
  }
  if (!best && IsListWithSpaces(text)) best.emplace(text, ' ', hints);
  Trial undivided(text, kNoDelimiter, hints);
  return best && best->divides() && best->naming_rows() >= undivided.naming_rows() ? best->dialect()
                                                                                   : undivided.dialect();
}

}  // namespace feedfs
