#include "views/annotations/yolo_labels.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/encoding.h"
#include "base/log.h"

namespace feedfs {
namespace {

constexpr uint64_t kLargestLabelFile = 64 * kMiB;
// Ultralytics allows as much.
constexpr double kTolerance = 0.01;

// Empty if the line has anything else.
std::vector<double> NumbersOf(std::string_view line) {
  std::vector<double> numbers;
  for (; !line.empty(); line = Trim(line)) {
    if (line.starts_with('+')) line.remove_prefix(1);
    const auto [end, error] = std::from_chars(line.begin(), line.end(), numbers.emplace_back());
    line = {end, line.end()};
    if (error != std::errc() || (!line.empty() && line[0] != ' ' && line[0] != '\t')) return {};
  }
  return numbers;
}

}  // namespace

std::string WithFolder(std::string_view path, std::string_view from, std::string_view to) {
  std::string changed = fmt::format("/{}", path);
  if (const size_t at = changed.rfind(fmt::format("/{}/", from)); at != std::string::npos)
    changed.replace(at + 1, from.size(), to);
  return changed.substr(1);
}

std::string YoloLabelPathOf(std::string_view path) {
  return WithFolder(WithoutExtension(path), "images", "labels") + ".txt";
}

YoloLabels YoloLabels::Parse(std::string_view bytes, const ClassNames& names) {
  const Result<std::string> text = DecodeText(bytes);
  if (!text.ok()) return {.fault = text.status().message()};
  YoloLabels parsed;
  std::set<uint64_t> classes;
  const auto fault_of = [&](std::string_view line) -> std::string {
    const std::vector<double> numbers = NumbersOf(line);
    if (numbers.size() < 2 || !(numbers[0] >= 0 && numbers[0] < UINT32_MAX) ||
        numbers[0] != static_cast<uint32_t>(numbers[0]))
      return "is not the number of a class and then its place";
    const auto id = static_cast<uint64_t>(numbers[0]);
    classes.insert(id);
    if (!names.empty() && !names.contains(id)) return fmt::format("has the class {}, which has no name", id);
    if (numbers.size() < 5) return "has fewer than four numbers for its place";
    // Those of key points may follow, with flags among them.
    const bool is_inside = std::ranges::all_of(
        std::span(numbers).subspan(1, 4), [](double x) { return x >= -kTolerance && x <= 1 + kTolerance; });
    return is_inside ? "" : "has a place that is not in shares of the image, from 0 to 1";
  };
  size_t number = 0;
  for (const std::string_view line : SplitLines(*text)) {
    ++number;
    const std::string fault = Trim(line).empty() ? "" : fault_of(Trim(line));
    if (parsed.fault.empty() && !fault.empty()) parsed.fault = fmt::format("line {} {}", number, fault);
  }
  for (const uint64_t id : classes)
    parsed.labels.push_back(names.contains(id) ? names.at(id) : std::to_string(id));
  return parsed;
}

Result<std::vector<YoloLabels>> ReadYoloLabels(const FileSet& files, FileBytes& bytes,
                                               std::span<const FileId> wanted,
                                               const std::function<const ClassNames&(size_t)>& names_for) {
  std::vector<YoloLabels> parsed(wanted.size());
  FEEDFS_TRY(bytes.Read(files, wanted, kLargestLabelFile, [&](size_t i, const Result<std::string>& text) {
    if (text.ok()) parsed[i] = YoloLabels::Parse(*text, names_for(i));
    return text.status().Wrap("cannot read " + files.Describe(wanted[i]) + ": ");
  }));
  return parsed;
}

void WarnOfFaults(const FileSet& files, std::span<const FileId> wanted, std::span<const YoloLabels> parsed) {
  const auto is_faulty = [](const YoloLabels& file) { return !file.fault.empty(); };
  const auto first = std::ranges::find_if(parsed, is_faulty);
  if (first == parsed.end()) return;
  LogWarning("there are faults in {}, such as {}: {}",
             FormatCount(std::ranges::count_if(parsed, is_faulty), "label file"),
             files.Describe(wanted[first - parsed.begin()]), first->fault);
}

}  // namespace feedfs
