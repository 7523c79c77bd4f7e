// feedfs warm --order
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "fs/announce_client.h"
#include "tables/path_list.h"
#include "tables/unicode.h"

namespace feedfs {
namespace {

constexpr size_t kMostPaths = 50'000'000;

Result<std::string> ReadList(const std::string& file, const std::string& encoding) {
  Result<std::string> bytes = file == kStandardInput
                                  ? ReadToEnd(STDIN_FILENO, "standard input", kLargestPathList)
                                  : ReadFile(ExpandTilde(file), kLargestPathList);
  if (!bytes.ok()) return bytes.status().Wrap("cannot read ", "; check --order");
  return DecodePathList(*std::move(bytes), encoding);
}

constexpr std::string_view kSeparators = "\t ,;\"";

// Takes a number off the end of `line`, with what separates it from the rest.
std::optional<uint64_t> TakeLastNumber(std::string_view& line) {
  line = line.substr(0, line.find_last_not_of(kSeparators) + 1);
  const size_t separator = line.find_last_of(kSeparators);
  if (separator == std::string_view::npos) return std::nullopt;
  std::string_view digits = line.substr(separator + 1);
  if (digits.ends_with(".0")) digits.remove_suffix(2);  // As pandas writes a column that has had gaps.
  const std::optional<uint64_t> number = ParseUnsigned(digits);
  line = line.substr(0, line.find_last_not_of(kSeparators, separator) + 1);
  return number;
}

// A path, an offset and a length.
std::optional<NamedRange> ParseRange(std::string_view line) {
  const std::optional<uint64_t> length = TakeLastNumber(line);
  const std::optional<uint64_t> offset = TakeLastNumber(line);
  if (!length || !offset) return std::nullopt;
  if (line.starts_with('"')) line.remove_prefix(1);
  return NamedRange{line, {*offset, *offset + std::min(*length, UINT64_MAX - *offset)}};
}

// A name may itself end in two numbers, so a line is a range only if what precedes those is a file.
std::vector<NamedRange> ParseOrder(const std::string& base, std::span<const std::string_view> lines) {
  std::map<std::string_view, bool> known;
  const auto is_file = [&](std::string_view path) {
    const auto [answer, is_new] = known.try_emplace(path);
    struct stat file {};
    if (is_new && stat(((path.starts_with('/') ? "" : base + "/") + std::string(path)).c_str(), &file) == 0)
      answer->second = S_ISREG(file.st_mode);
    return answer->second;
  };
  std::vector<NamedRange> order;
  order.reserve(lines.size());
  for (const std::string_view line : lines) {
    const std::optional<NamedRange> part = ParseRange(line);
    if (!part || !is_file(part->path)) {
      order.push_back({line, {}});
    } else if (!part->range.empty()) {
      order.push_back(*part);
    }
  }
  return order;
}

}  // namespace

Status RunWarmOrder(const WarmArguments& arguments) {
  if (arguments.paths.size() > 1)
    return InvalidError("--order takes one PATH at most: the folder that its paths are relative to");
  FEEDFS_ASSIGN(const std::string text, ReadList(arguments.order, arguments.encoding));
  const std::vector<std::string_view> paths = SplitPathList(text);
  if (paths.empty()) return InvalidError("the order is empty; give one path a line");
  if (paths.size() > kMostPaths)
    return InvalidError("an order has at most {}; announce it in parts", FormatCount(kMostPaths, "path"));

  const std::string base = arguments.paths.empty() ? "." : arguments.paths.front();
  const std::vector<NamedRange> order = ParseOrder(base, paths);
  if (order.empty())
    return InvalidError("every range of the order is empty; give PATH OFFSET LENGTH, in bytes");
  const bool has_ranges =
      std::ranges::any_of(order, [](const NamedRange& each) { return !each.range.empty(); });
  const std::string_view or_beyond = has_ranges ? ", or a range beyond its file's end" : "";

  FEEDFS_ASSIGN(const Announced outcome, AnnounceOrder(base, order));
  if (outcome.unknown == order.size()) {
    return NotFoundError(
        "no path of the order, such as {}, is a file in a feedfs mount{}; give one path a "
        "line, for a range with its offset and length in plain digits, and as PATH the folder that they are "
        "relative to",
        Quoted(outcome.first_unknown), has_ranges ? " that reaches as far as its range" : "");
  }
  if (outcome.unknown > 0) {
    LogWarning("{} of the order, such as {}, named no file in a feedfs mount{}",
               FormatCount(outcome.unknown, "path"), Quoted(outcome.first_unknown), or_beyond);
  }
  fmt::print("Announced {}. They are fetched just ahead of their reads.\n",
             FormatCount(order.size() - outcome.unknown, has_ranges ? "range" : "file"));
  return {};
}

}  // namespace feedfs
