#include "views/label_profile.h"

#include <algorithm>
#include <numeric>

#include "base/hash.h"
#include "tables/file_names.h"
#include "views/select/strata.h"

namespace feedfs {
namespace {

constexpr size_t kLabelsWithExamples = 60;
constexpr size_t kExamplesInAll = 120;
constexpr size_t kFewestExamples = 6;

// Counts a file once, however many of its rows have the label.
struct AmountTally {
  bool Add(size_t file, uint64_t size) {
    if (std::exchange(latest_file, file) == file) return false;
    ++amount.files;
    amount.bytes += size;
    return true;
  }

  LabelProfile::Amount amount;
  size_t latest_file = SIZE_MAX;
};

}  // namespace

LabelProfile LabelProfile::Of(const FileSet& files, const Selection& selection) {
  LabelProfile profile{.source = {files.size(), 0}};
  for (const FileSet::File& file : files.files) profile.source.bytes += file.size;
  LabelNumbers numbers(files);
  std::vector<uint32_t> label_of_row(files.rows());
  std::vector<AmountTally> source;
  for (RowId row = 0; row < files.rows(); ++row) {
    if (!files.files[files.file_of_row[row]].is_sample()) continue;
    label_of_row[row] = numbers.Of(row);
    source.resize(numbers.names().size());
    source[label_of_row[row]].Add(files.file_of_row[row], files.files[files.file_of_row[row]].size);
  }

  const size_t most_examples =
      std::max(kFewestExamples, kExamplesInAll / std::max<size_t>(1, selection.labels.size()));
  std::vector<AmountTally> kept(source.size());
  std::vector<std::vector<std::pair<uint64_t, std::string_view>>> examples(source.size());  // By lot.
  for (size_t i = 0; i < selection.files.size(); ++i) {
    if (selection.files[i].role != FileRole::kSample) continue;
    const std::string_view path = selection.paths[selection.files[i].path];
    const std::pair lot(HashTo64(path), path);
    for (RowId at = selection.first_row[i]; at < selection.first_row[i + 1]; ++at) {
      const uint32_t label = label_of_row[selection.rows[at]];
      auto& drawn = examples[label];
      if (!kept[label].Add(i, files.files[selection.files[i].file].size) ||
          (drawn.size() == most_examples && lot > drawn.back()) || !IsNamedAsImage(path))
        continue;
      drawn.insert(std::ranges::upper_bound(drawn, lot), lot);
      drawn.resize(std::min(drawn.size(), most_examples));
    }
  }

  std::vector<uint32_t> order(source.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](uint32_t label) { return source[label].amount.files == 0; });
  profile.source_labels = order.size();
  std::ranges::sort(order, {}, [&](uint32_t label) {
    return std::tuple(~kept[label].amount.files, ~source[label].amount.files,
                      std::string_view(numbers.names()[label]));
  });
  for (const uint32_t label : std::span(order).first(std::min(order.size(), kMostLabels))) {
    profile.labels.push_back({numbers.names()[label], kept[label].amount, source[label].amount});
    if (profile.labels.size() > kLabelsWithExamples) continue;
    for (const auto& [lot, path] : examples[label]) profile.labels.back().examples.emplace_back(path);
  }
  return profile;
}

void LabelProfile::EncodeTo(Encoder& out) const {
  out.Varint(source.files).Varint(source.bytes).Varint(source_labels).Varint(labels.size());
  for (const Label& label : labels) {
    out.String(label.name).Varint(label.kept.files).Varint(label.kept.bytes);
    out.Varint(label.source.files).Varint(label.source.bytes).Varint(label.examples.size());
    for (const std::string& path : label.examples) out.String(path);
  }
}

LabelProfile LabelProfile::DecodeFrom(Decoder& in) {
  LabelProfile profile{{in.Varint(), in.Varint()}, in.Varint()};
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    profile.labels.push_back(
        {std::string(in.String()), {in.Varint(), in.Varint()}, {in.Varint(), in.Varint()}});
    for (uint64_t paths = in.Varint(); paths > 0 && in.ok(); --paths)
      profile.labels.back().examples.emplace_back(in.String());
  }
  return profile;
}

}  // namespace feedfs
