#include "tables/spaced_table.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/encoding.h"
#include "base/text.h"
#include "tables/file_names.h"
#include "tables/numbers.h"

namespace feedfs {
namespace {

std::vector<std::string_view> WordsOf(std::string_view text) {
  std::vector<std::string_view> words = Split(text, ' ');
  std::erase(words, "");
  return words;
}

// The name of a file that `line` begins with, which the source may lack. Empty if it shows none.
std::string_view LeadingName(std::string_view line, const TableHints& hints) {
  std::string_view stem;
  std::string_view by_extension;
  for (const std::string_view word : WordsOf(line)) {
    const std::string_view start(line.begin(), word.end());
    // In "7 cats/1.jpg", the number is a cell of its own.
    if (Has(word, '/') && start != word && ParseNumber(SplitAt(line, ' ').first)) break;
    const TableHints::Naming naming = hints.names_file(start);
    if (naming == TableHints::Naming::kName) return start;
    if (naming == TableHints::Naming::kStem && start != line) stem = start;
    if (by_extension.empty() && KindOfFile(word) < kChunkKind) by_extension = start;
  }
  return by_extension.empty() ? stem : by_extension;
}

}  // namespace

std::optional<std::string> SpacedTableWithTabs(std::string_view text, const TableHints& hints) {
  if (HasAnyOf(text, "\t\"")) return std::nullopt;
  std::string tabbed;
  std::vector<std::string_view> header;
  size_t header_at = 0;
  std::optional<size_t> width;
  bool needs_it = false;
  for (std::string_view line : SplitLines(text)) {
    line = Trim(line);
    std::string_view name = line.empty() ? line : LeadingName(line, hints);
    if (!width && name.empty()) {
      if (!line.empty()) std::tie(header, header_at) = std::pair(WordsOf(line), tabbed.size());
      tabbed += fmt::format("{}\n", fmt::join(WordsOf(line), "\t"));
      continue;
    }
    if (!line.empty()) {
      std::vector<std::string_view> cells = WordsOf(line.substr(name.size()));
      if (name.empty() && cells.size() >= *width) {
        name = {line.begin(), cells[cells.size() - *width].end()};
        cells.erase(cells.begin(), cells.end() - static_cast<ptrdiff_t>(*width - 1));
      }
      if (header.size() > 1 && cells.size() >= header.size() &&
          !std::ranges::all_of(cells, [](std::string_view cell) { return ParseNumber(cell).has_value(); })) {
        // With more columns, nothing tells which has the spaces.
        if (header.size() > 2) return std::nullopt;
        cells = {{cells.front().begin(), cells.back().end()}};
        needs_it = true;
      }
      if (cells.empty() || cells.size() + 1 != width.value_or(cells.size() + 1)) return std::nullopt;
      width = cells.size() + 1;
      needs_it |= Has(name, ' ') || Has(line, "  ");
      tabbed += fmt::format("{}\t{}", name, fmt::join(cells, "\t"));
    }
    tabbed += '\n';
  }
  if (!width || header.size() > *width) return std::nullopt;
  if (header.size() + 1 == *width && header.size() > 1) return tabbed.insert(header_at, "file\t");
  return needs_it ? std::optional(std::move(tabbed)) : std::nullopt;
}

}  // namespace feedfs
