#include "views/sampling.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <queue>

#include "base/coding.h"
#include "base/text.h"
#include "catalog/path_rules.h"

namespace feedfs {
namespace {

__extension__ using Wide = unsigned __int128;
constexpr uint64_t kMillion = 1'000'000;

// "12.5" or "12.5%".
std::optional<uint64_t> ParseMillionths(std::string_view text) {
  if (text.ends_with('%')) text = Trim(text.substr(0, text.size() - 1));
  const size_t point = std::min(text.find('.'), text.size());
  std::string fraction(text.substr(std::min(point + 1, text.size())));
  if (text.empty() || point > 6 || !ParseUnsigned("0" + fraction.substr(0, 18))) return std::nullopt;
  fraction.resize(6, '0');
  return ParseUnsigned(std::string(text.substr(0, point)) + fraction);
}

}  // namespace

Result<SampleSize> SampleSize::Parse(std::string_view text) {
  SampleSize size;
  if (Trim(text).ends_with('%')) {
    size.millionths_of_percent_ = ParseMillionths(Trim(text)).value_or(0);
    if (size.millionths_of_percent_ > 0 && size.millionths_of_percent_ <= 100 * kMillion) return size;
  } else {
    size.count_ = ParseUnsigned(Trim(text)).value_or(0);
    if (size.count_ > 0) return size;
  }
  return Status(Code::kInvalid,
                fmt::format("--sample {} is no size; give a count such as 5000, or a share of up to "
                            "100% such as 2.5%",
                            ShellQuote(text)));
}

uint64_t SampleSize::Of(uint64_t available) const {
  if (count_ > 0) return count_;
  return static_cast<uint64_t>((Wide{available} * millionths_of_percent_ + 50 * kMillion) / (100 * kMillion));
}

// Places are given out one by one. A stratum may have its next once it is 1/d of a place behind its share,
// and must before it is 1 - 1/d behind, where d = 2 * strata - 2. Of those that may, the first that must gets
// it.
std::vector<uint64_t> Apportion(std::span<const uint64_t> sizes, uint64_t count) {
  const uint64_t total = std::reduce(sizes.begin(), sizes.end());
  const uint64_t strata = sizes.size() - std::ranges::count(sizes, 0);
  std::vector<uint64_t> given(sizes.size());
  if (count >= total || strata == 1) {
    std::ranges::transform(sizes, given.begin(), [&](uint64_t size) { return std::min(size, count); });
    return given;
  }
  const uint64_t d = 2 * strata - 2;
  const auto must_later = [&](size_t a, size_t b) {
    return std::pair(Wide{(given[a] + 1) * d - 1} * sizes[b], a) >
           std::pair(Wide{(given[b] + 1) * d - 1} * sizes[a], b);
  };
  std::priority_queue<size_t, std::vector<size_t>, decltype(must_later)> ready(must_later);
  using Wait = std::pair<uint64_t, size_t>;  // The first place that it may have, and the stratum.
  std::priority_queue<Wait, std::vector<Wait>, std::greater<>> waiting;
  const auto wait = [&](size_t i) {
    if (given[i] == sizes[i]) return;
    const Wide divisor = Wide{sizes[i]} * d;
    waiting.emplace(static_cast<uint64_t>((Wide{given[i] * d + 1} * total + divisor - 1) / divisor), i);
  };
  for (size_t i = 0; i < sizes.size(); ++i) wait(i);
  for (uint64_t place = 1; place <= count; ++place) {
    for (; !waiting.empty() && waiting.top().first <= place; waiting.pop()) ready.push(waiting.top().second);
    const size_t chosen = ready.top();
    ready.pop();
    ++given[chosen];
    wait(chosen);
  }
  return given;
}

Hash128 SampleKey(std::string_view group, uint64_t seed) {
  // XXH3 merely adds its seed to a short input, so seeds that are close would draw related samples.
  return HashTo128(group, HashTo64("sample", seed));
}

Result<Splitter> Splitter::Parse(std::string_view text) {
  const auto refusal = [&](const std::string& cause) {
    return Status(Code::kInvalid,
                  fmt::format("--split {}: {}; write it as train=80,val=20", ShellQuote(text), cause));
  };
  Splitter splitter;
  uint64_t total = 0;
  bool whole_numbers = true;
  for (const std::string_view part : Split(text, ',')) {
    const size_t mark = std::min(part.rfind('='), part.size());
    const std::string name(Trim(part.substr(0, mark)));
    const std::optional<uint64_t> share = ParseMillionths(Trim(part.substr(std::min(mark + 1, part.size()))));
    if (share.value_or(0) == 0) return refusal(fmt::format("'{}' has no share above 0", name));
    if (!IsSpellable(name) || name.find('/') != std::string::npos)
      return refusal(fmt::format("'{}' is no folder's name", name));
    if (std::ranges::count(splitter.names_, name) > 0) return refusal(fmt::format("'{}' comes twice", name));
    splitter.names_.push_back(name);
    splitter.ends_.push_back(total += *share);
    whole_numbers &= *share % kMillion == 0;
  }
  // Percentages, fractions, or a ratio such as 3 to 1. Anything else is likelier a slip.
  const auto about = [&](uint64_t sum) { return 1000 * total >= 999 * sum && 1000 * total <= 1001 * sum; };
  const bool ratio = whole_numbers && total <= 10 * kMillion;
  if (about(100 * kMillion) || (text.find('%') == std::string_view::npos && (about(kMillion) || ratio)))
    return splitter;
  return refusal(fmt::format("the shares add up to {}, not 100", static_cast<double>(total) / kMillion));
}

size_t Splitter::PartOf(const Hash128& sample, uint64_t depth) const {
  const uint64_t lot = HashTo64(Encoder().Fixed64(sample.low).bytes(), depth);
  const auto place = static_cast<uint64_t>((Wide{lot} * ends_.back()) >> 64);
  return std::ranges::upper_bound(ends_, place) - ends_.begin();
}

}  // namespace feedfs
