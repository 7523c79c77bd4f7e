#include "backends/listing/key_cuts.h"

#include <algorithm>

#include "base/text.h"

namespace feedfs {
namespace {

constexpr char32_t kMaxCandidates = 64;

// The last character of the alphabet that `c` seems to belong to. Punctuation is taken not to vary.
char32_t AlphabetEnd(char32_t c) {
  if (c >= '0' && c <= '9') return '9';
  if (c >= 'A' && c <= 'Z') return 'Z';
  if (c >= 'a' && c <= 'z') return 'z';
  if (c < 0xa0) return c;
  if (c >= 0x4e00 && c <= 0x9fff) return 0x9fff;  // Chinese characters.
  if (c >= 0xac00 && c <= 0xd7a3) return 0xd7a3;  // Korean syllables.
  return std::max<char32_t>(c, (c | 0x7f) - 2);   // The block of 128, short of U+FFFE and its like.
}

// The strings below `high` that continue `stem` with a later character than `c`, `stride` apart.
std::vector<std::string> Successors(std::string_view stem, char32_t c, char32_t stride,
                                    const std::optional<std::string>& high) {
  char32_t end = AlphabetEnd(c);
  if (high && high->starts_with(stem)) {
    std::string_view rest = std::string_view(*high).substr(stem.size());
    end = std::clamp(TakeCodePoint(rest).value_or(c), c, end);
  }
  stride = std::max<char32_t>(stride, (end - c) / kMaxCandidates);
  std::vector<std::string> successors;
  for (char32_t next = c + stride; next <= end; next += stride) {
    std::string cut(stem);
    AppendCodePoint(cut, next);
    if (!high || cut < *high) successors.push_back(std::move(cut));
  }
  return successors;
}

}  // namespace

std::vector<std::string> ChooseCuts(std::string_view page_first, std::string_view page_last,
                                    const std::optional<std::string>& high, size_t count) {
  std::vector<std::vector<std::string>> places;  // The candidates at each place that has any.
  std::string_view rest = page_last;
  for (bool varies = false; !varies && count > 0;) {
    const std::string_view stem = page_last.substr(0, page_last.size() - rest.size());
    const std::optional<char32_t> c = TakeCodePoint(rest);
    if (!c) break;
    const char32_t earlier = std::min(*c, TakeCodePoint(page_first).value_or(0));
    varies = earlier != *c;
    // Where the page itself varied, it shows how far apart cuts must be to hold a few pages.
    const char32_t stride = varies ? 3 * (*c - earlier) : 1;
    if (auto candidates = Successors(stem, *c, stride, high); !candidates.empty())
      places.push_back(std::move(candidates));
  }
  if (places.empty()) return {};

  const std::vector<std::string>& top = places.front();
  const size_t lower = std::min(places.size() - 1, count / 2);
  const size_t spread = std::min(top.size(), count - lower);
  std::vector<std::string> cuts;
  for (size_t i = 1; i <= spread; ++i) cuts.push_back(top[i * (top.size() + 1) / (spread + 1) - 1]);
  for (size_t i = 1; i <= lower; ++i) cuts.push_back(places[i * (places.size() - 1) / lower].front());
  std::ranges::sort(cuts);
  return cuts;
}

}  // namespace feedfs
