#include "tables/unicode.h"

#include <fmt/ranges.h>
#include <utf8proc.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "base/text.h"

namespace feedfs {
namespace {

using namespace std::string_view_literals;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      diagonal =
          std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c == b[j - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

std::string FoldCase(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return ToLower(text);
  utf8proc_uint8_t* folded = nullptr;
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD);
  const utf8proc_ssize_t size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                             static_cast<utf8proc_ssize_t>(text.size()), &folded, options);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&free)> owner(folded, free);
  return size < 0 ? ToLower(text) : std::string(reinterpret_cast<const char*>(folded), size);
}

std::string_view TrimCell(std::string_view text) {
  const auto plain = [](unsigned char c) { return c > ' ' && c < 0x80; };
  if (text.empty() || (plain(text.front()) && plain(text.back()))) return text;
  for (size_t before = 0; std::exchange(before, text.size()) != text.size();) {
    text = Trim(text);
    for (const std::string_view space : {"\u00a0"sv, "\u200b"sv, "\u202f"sv, "\ufeff"sv}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string SuggestColumns(std::string_view wanted, const std::vector<std::string>& names) {
  constexpr size_t kMostSuggested = 3;
  constexpr size_t kMostListed = 30;
  constexpr size_t kLongestCompared = 100;
  const std::string typed = FoldCase(wanted).substr(0, kLongestCompared);
  std::vector<std::pair<size_t, std::string>> near;
  std::vector<std::string> all;
  for (const std::string& name : names) {
    const std::string folded = FoldCase(name).substr(0, kLongestCompared);
    const size_t distance = EditDistance(typed, folded);
    const bool part = typed.size() >= 3 && Has(folded, typed);
    if (part || 2 * distance <= typed.size()) near.emplace_back(distance, Quoted(name));
    if (all.size() < kMostListed) all.push_back(Quoted(name));
  }
  if (near.empty()) {
    return fmt::format("the columns are {}{}", fmt::join(all, ", "),
                       names.size() > all.size() ? " and more" : "");
  }
  std::ranges::sort(near);
  std::string text = "did you mean " + near.front().second;
  for (size_t i = 1; i < std::min(near.size(), kMostSuggested); ++i) text += " or " + near[i].second;
  return text + "?";
}

std::string QuoteCell(std::string_view text) {
  std::string cell = "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 200;
  return fmt::format("'{}{}'", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

}  // namespace feedfs
