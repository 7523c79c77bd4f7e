#include "backends/listing/brace_pattern.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

using Names = std::vector<std::string>;

constexpr size_t kMaxGroups = 100;
constexpr uint64_t kMaxBytes = 512 * kMiB;

Status TooMany() {
  return InvalidError("the pattern spells more than {} names or {}; give the folder, and choose with --where",
                      FormatCount(kMaxPatternNames), FormatSize(kMaxBytes));
}

bool IsEscape(std::string_view text) { return text.starts_with("\\{") || text.starts_with("\\}"); }

// What the commas divide the group at the front of `text` into. None if it is never closed.
std::vector<std::string_view> PartsOfGroup(std::string_view text) {
  std::vector<std::string_view> parts;
  size_t begin = 1;
  int depth = 0;
  for (size_t i = 0; i < text.size(); i += IsEscape(text.substr(i)) ? 2 : 1) {
    depth += static_cast<int>(text[i] == '{') - static_cast<int>(text[i] == '}');
    if (depth > 1 || (depth == 1 && text[i] != ',')) continue;
    parts.push_back(text.substr(begin, i - begin));
    if (depth == 0) return parts;
    begin = i + 1;
  }
  return {};
}

// "000..127", "0..100..10" or "a..f". Empty if `text` is no range.
Result<Names> ExpandRange(std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, '.');
  const bool stepped = parts.size() == 5 && parts[3].empty();
  if ((parts.size() != 3 && !stepped) || !parts[1].empty()) return Names();
  const auto is_letter = [](std::string_view end) {
    return end.size() == 1 && std::isalpha(static_cast<unsigned char>(end[0])) != 0;
  };
  const bool letters = is_letter(parts[0]) && is_letter(parts[2]);
  const auto value = [&](std::string_view end) {
    return letters ? std::optional<uint64_t>(end[0]) : ParseUnsigned(end);
  };
  const std::optional<uint64_t> first = value(parts[0]);
  const std::optional<uint64_t> last = value(parts[2]);
  const std::optional<uint64_t> given_step = ParseUnsigned(stepped ? parts[4] : "1");
  if (!first || !last || !given_step) return Names();
  const uint64_t step = std::max<uint64_t>(*given_step, 1);
  const uint64_t steps = (std::max(*first, *last) - std::min(*first, *last)) / step;
  const auto is_padded = [](std::string_view end) { return end.size() > 1 && end[0] == '0'; };
  const size_t width =
      is_padded(parts[0]) || is_padded(parts[2]) ? std::max(parts[0].size(), parts[2].size()) : 1;
  if (steps >= kMaxPatternNames || steps * width > kMaxBytes) return TooMany();
  Names names;
  for (uint64_t i = 0; i <= steps; ++i) {
    const uint64_t number = *first <= *last ? *first + i * step : *first - i * step;
    names.push_back(letters ? std::string(1, static_cast<char>(number))
                            : fmt::format("{:0{}}", number, width));
  }
  return names;
}

uint64_t BytesOf(const Names& names) {
  uint64_t bytes = 0;
  for (const std::string& name : names) bytes += name.size();
  return bytes;
}

// Follows each of `names` by each of `ends`.
Status Multiply(Names& names, const Names& ends) {
  if (names.size() * ends.size() > kMaxPatternNames ||
      BytesOf(names) * ends.size() + BytesOf(ends) * names.size() > kMaxBytes)
    return TooMany();
  Names product;
  for (const std::string& name : names) {
    for (const std::string& end : ends) product.push_back(name + end);
  }
  names = std::move(product);
  return {};
}

Result<Names> ExpandChoices(const std::vector<std::string_view>& parts) {
  if (parts.size() < 2) return parts.empty() ? Names() : ExpandRange(parts[0]);
  Names choices;
  for (const std::string_view part : parts) {
    FEEDFS_ASSIGN(const Names names, ExpandBraces(part));
    choices.insert(choices.end(), names.begin(), names.end());
    if (choices.size() > kMaxPatternNames) return TooMany();
  }
  return choices;
}

}  // namespace

Result<Names> ExpandBraces(std::string_view pattern) {
  if (static_cast<size_t>(std::ranges::count(pattern, '{')) > kMaxGroups)
    return InvalidError("the pattern has more than {} braces; split it into several sources", kMaxGroups);
  Names names = {""};
  std::string text;
  while (!pattern.empty()) {
    const auto parts = pattern.starts_with('{') ? PartsOfGroup(pattern) : std::vector<std::string_view>();
    FEEDFS_ASSIGN(const Names choices, ExpandChoices(parts));
    if (choices.empty()) {
      if (IsEscape(pattern)) pattern.remove_prefix(1);
      text += pattern.front();
      pattern.remove_prefix(1);
      continue;
    }
    FEEDFS_TRY(Multiply(names, {std::exchange(text, "")}));
    FEEDFS_TRY(Multiply(names, choices));
    pattern.remove_prefix(parts.back().end() + 1 - pattern.begin());
  }
  FEEDFS_TRY(Multiply(names, {text}));
  return names;
}

}  // namespace feedfs
