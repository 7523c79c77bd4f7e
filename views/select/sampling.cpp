#include "views/select/sampling.h"

#include <algorithm>
#include <numeric>
#include <queue>

#include "base/coding.h"
#include "base/text.h"
#include "base/units.h"
#include "catalog/path_rules.h"
#include "tables/numbers.h"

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
  } else if (Trim(text).ends_with('k') || Trim(text).ends_with('m')) {
    return InvalidError(
        "--sample {} could be a count or a size; write 10000 for the one, or 10KiB for the other",
        ShellQuote(text));
  } else if (const Result<uint64_t> bytes = ParseSize(text);
             bytes.ok() && std::isalpha(Trim(text).back()) != 0) {
    size.bytes_ = *bytes;
    if (size.bytes_ > 0) return size;
  } else {
    size.count_ = ParseUnsigned(Trim(text)).value_or(0);
    if (size.count_ > 0) return size;
  }
  return InvalidError(
      "--sample {} is no size; give a count such as 5000, a share of up to 100% such as 2.5%, or a size on "
      "disk such as 20G",
      ShellQuote(text));
}

Result<SampleSize> SampleSize::ParseHardest(std::string_view text) {
  const std::string_view share = text.empty() ? "10%" : Trim(text);
  SampleSize size;
  size.millionths_of_percent_ = ParseMillionths(share).value_or(UINT64_MAX);
  if (share == "0" || (share.ends_with('%') && size.millionths_of_percent_ < 100 * kMillion)) return size;
  return InvalidError("--drop-hardest {} is no share; give one below 100%, such as 10%", ShellQuote(text));
}

Result<Method> ParseMethod(std::string_view text) {
  const std::string name = ToLower(Trim(text));
  if (name.empty() || name == "random") return Method::kRandom;
  if (name == "kcenter" || name == "k-center") return Method::kKCenter;
  if (name == "top") return Method::kTop;
  if (name == "coverage") return Method::kCoverage;
  return InvalidError("--select {} is no method; choose random, kcenter, top or coverage", ShellQuote(text));
}

Result<float> ParseSimilarity(std::string_view text) {
  // A lower one is likelier meant as a distance, and would remove nearly all.
  if (const double value = ParseNumber(Trim(text)).value_or(0); value >= 0.5 && value <= 1)
    return static_cast<float>(value);
  return InvalidError(
      "--dedup {} is no cosine similarity from 0.5 to 1; give one such as 0.98, or 1 for equal embeddings",
      ShellQuote(text));
}

uint64_t SampleSize::Of(uint64_t available) const {
  if (count_ > 0) return count_;
  return static_cast<uint64_t>((Wide{available} * millionths_of_percent_ + 50 * kMillion) / (100 * kMillion));
}

std::vector<uint64_t> Apportion(std::span<const uint64_t> sizes, uint64_t count) {
  std::vector<uint64_t> given(sizes.size());
  GiveOutPlaces(sizes, count, [&](size_t stratum) { return ++given[stratum] > 0; });
  return given;
}

// A stratum may have its next place once it is 1/d of a place behind its share, and must before it is 1 - 1/d
// behind, where d = 2 * strata - 2. Of those that may, the first that must gets it.
void GiveOutPlaces(std::span<const uint64_t> sizes, uint64_t count,
                   const std::function<bool(size_t stratum)>& take) {
  const uint64_t total = std::reduce(sizes.begin(), sizes.end());
  const uint64_t strata = sizes.size() - std::ranges::count(sizes, 0);
  std::vector<uint64_t> given(sizes.size());
  const uint64_t d = 2 * std::max<uint64_t>(strata, 2) - 2;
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
  for (uint64_t place = 1; place <= std::min(count, total); ++place) {
    for (; !waiting.empty() && waiting.top().first <= place; waiting.pop()) ready.push(waiting.top().second);
    const size_t chosen = ready.top();
    ready.pop();
    if (!take(chosen)) return;
    ++given[chosen];
    wait(chosen);
  }
}

Hash128 SampleKey(std::string_view group, uint64_t seed) {
  // XXH3 merely adds its seed to a short input, so seeds that are close would draw related samples.
  return HashTo128(group, HashTo64("sample", seed));
}

Result<Splitter> Splitter::Parse(std::string_view text) {
  const auto refusal = [&](const std::string& cause) {
    return InvalidError("--split {}: {}; write it as train=80,val=20", ShellQuote(text), cause);
  };
  Splitter splitter;
  uint64_t total = 0;
  bool whole_numbers = true;
  for (const std::string_view part : Split(text, ',')) {
    const size_t mark = std::min(part.rfind('='), part.size());
    const std::string name(Trim(part.substr(0, mark)));
    const std::optional<uint64_t> share = ParseMillionths(Trim(part.substr(std::min(mark + 1, part.size()))));
    if (share.value_or(0) == 0) return refusal(fmt::format("'{}' has no share above 0", name));
    if (!IsSpellable(name) || Has(name, '/')) return refusal(fmt::format("'{}' is no folder's name", name));
    if (IsIn(name, splitter.names_)) return refusal(fmt::format("'{}' comes twice", name));
    splitter.names_.push_back(name);
    splitter.ends_.push_back(total += *share);
    whole_numbers &= *share % kMillion == 0;
  }
  // Percentages, fractions, or a ratio such as 3 to 1. Anything else is likelier a slip.
  const auto about = [&](uint64_t sum) { return 1000 * total >= 999 * sum && 1000 * total <= 1001 * sum; };
  const bool ratio = whole_numbers && total <= 10 * kMillion;
  if (about(100 * kMillion) || (!Has(text, '%') && (about(kMillion) || ratio))) return splitter;
  return refusal(fmt::format("the shares add up to {}, not 100", static_cast<double>(total) / kMillion));
}

size_t Splitter::PartOf(const Hash128& sample, uint64_t depth) const {
  const uint64_t lot = HashTo64(Encoder().Fixed64(sample.low).bytes(), depth);
  const auto place = static_cast<uint64_t>((Wide{lot} * ends_.back()) >> 64);
  return std::ranges::upper_bound(ends_, place) - ends_.begin();
}

}  // namespace feedfs
