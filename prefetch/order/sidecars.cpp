#include "prefetch/order/sidecars.h"

#include <algorithm>

#include "base/path.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr size_t kFewestVotes = 4;
constexpr size_t kMostFilesPerSample = 6;

// With a slash at each end.
std::string FoldersOf(std::string_view path) { return "/" + std::string(FolderOf(path)); }

struct Overlap {
  size_t in_a = 0;
  size_t in_b = 0;
  size_t size = 0;
};

Overlap LongestOverlap(std::string_view a, std::string_view b) {
  Overlap best;
  std::vector<size_t> ending_at(b.size() + 1);
  for (size_t i = 1; i <= a.size(); ++i) {
    for (size_t j = b.size(); j > 0; --j) {
      const size_t size = ending_at[j] = a[i - 1] == b[j - 1] ? ending_at[j - 1] + 1 : 0;
      if (size > best.size) best = {i - size, j - size, size};
    }
  }
  return best;
}

std::string JoinFolders(std::span<const std::string_view> names) {
  std::string folders = "/";
  for (const std::string_view name : names) folders.append(name).append("/");
  return folders;
}

bool CutsNumber(std::string_view name, size_t at) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  return at > 0 && at < name.size() && is_digit(name[at - 1]) && is_digit(name[at]);
}

std::optional<SidecarRule> Guess(std::string_view a, std::string_view b) {
  const std::vector<std::string_view> all_of_a = Split(a, '/');
  const std::vector<std::string_view> all_of_b = Split(b, '/');
  auto x = std::span(all_of_a).first(all_of_a.size() - 1);
  auto y = std::span(all_of_b).first(all_of_b.size() - 1);
  while (!x.empty() && !y.empty() && x.back() == y.back())
    x = x.first(x.size() - 1), y = y.first(y.size() - 1);
  const bool innermost = x.size() + 1 == all_of_a.size();
  // Further out, one is kept to tell where a folder is added.
  const size_t kept = innermost ? 0 : 1;
  while (x.size() > kept && y.size() > kept && x.front() == y.front()) x = x.subspan(1), y = y.subspan(1);
  a = NameOf(a);
  b = NameOf(b);
  const Overlap same = LongestOverlap(a.substr(0, a.size() - ExtensionOf(a).size()),
                                      b.substr(0, b.size() - ExtensionOf(b).size()));
  // A rule may not cut a number: 10, 15, 20, 25 is a stride, and 15 no sidecar of 10.
  for (const size_t offset : {size_t{0}, same.size}) {
    if (CutsNumber(a, same.in_a + offset) || CutsNumber(b, same.in_b + offset)) return std::nullopt;
  }
  const auto form = [&](std::span<const std::string_view> folders, std::string_view name, size_t at) {
    return SidecarRule::Form{JoinFolders(folders), std::string(name.substr(0, at)),
                             std::string(name.substr(at + same.size))};
  };
  return SidecarRule{form(x, a, same.in_a), form(y, b, same.in_b), innermost};
}

}  // namespace

bool SidecarRule::Form::Matches(std::string_view path) const {
  const std::string_view name = NameOf(path);
  return name.size() > prefix.size() + suffix.size() && name.starts_with(prefix) && name.ends_with(suffix) &&
         (folders.size() == 1 || Has(FoldersOf(path), folders));
}

std::optional<std::string> SidecarRule::Apply(std::string_view path) const {
  if (!from.Matches(path)) return std::nullopt;
  std::string result = FoldersOf(path);
  result
      .replace(innermost ? result.rfind(from.folders) : result.find(from.folders), from.folders.size(),
               to.folders)
      .erase(0, 1);
  const std::string_view name = NameOf(path);
  return result.append(to.prefix)
      .append(name.substr(from.prefix.size(), name.size() - from.prefix.size() - from.suffix.size()))
      .append(to.suffix);
}

std::vector<SidecarRule> LearnSidecars(std::span<const std::string> paths) {
  std::vector<SidecarRule> rules;
  for (size_t i = 1; i < paths.size() && i <= 2 * kMostFilesPerSample; ++i) {
    const auto explains = [&](const SidecarRule& rule) { return rule.Apply(paths[i - 1]) == paths[i]; };
    if (std::ranges::any_of(rules, explains)) continue;
    const std::optional<SidecarRule> rule = Guess(paths[i - 1], paths[i]);
    if (!rule || rule->from == rule->to) continue;
    size_t votes = 0;
    for (size_t j = 1; j < paths.size(); ++j) votes += rule->Apply(paths[j - 1]) == paths[j] ? 1 : 0;
    if (votes >= kFewestVotes && (votes + 1) * kMostFilesPerSample > paths.size()) rules.push_back(*rule);
  }
  return rules;
}

}  // namespace feedfs
