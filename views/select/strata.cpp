#include "views/select/strata.h"

#include <algorithm>

namespace feedfs {
namespace {

struct Contender {
  Hash128 key;
  FileId file;
  uint32_t stratum;
};

// Strata are numbered from the rarest label up, with NULL last.
std::vector<uint32_t> NumberStrata(const std::vector<std::string>& labels, const std::vector<uint64_t>& files,
                                   uint64_t seed) {
  std::vector<std::tuple<bool, uint64_t, Hash128, uint32_t>> order;
  for (uint32_t label = 0; label < labels.size(); ++label)
    order.emplace_back(label == 0, files[label], HashTo128(labels[label], seed), label);
  std::ranges::sort(order);
  std::vector<uint32_t> strata(labels.size());
  for (uint32_t i = 0; i < order.size(); ++i) strata[std::get<3>(order[i])] = i;
  return strata;
}

}  // namespace

uint32_t LabelNumbers::Of(RowId row) {
  const std::string_view label = label_.Get(row, scratch_).value_or("");
  if (label == names_[latest_]) return latest_;
  const auto [place, is_new] = numbers_.try_emplace(scratch_ = label, names_.size());
  if (is_new) names_.push_back(place->first);
  return latest_ = place->second;
}

Samples Samples::Of(const FileSet& files, const std::vector<bool>& rows, const std::vector<Hash128>& keys,
                    uint64_t seed) {
  LabelNumbers labels(files);
  std::vector<Contender> members;  // One for each label of each file.
  members.reserve(files.size());
  std::vector<uint64_t> files_of_label(1);
  std::vector<FileId> latest_file(1, UINT32_MAX);
  for (RowId row = 0; row < files.rows(); ++row) {
    if (!rows[row]) continue;
    const FileId file = files.file_of_row[row];
    const uint32_t label = labels.Of(row);
    files_of_label.resize(labels.names().size());
    latest_file.resize(labels.names().size(), UINT32_MAX);
    if (std::exchange(latest_file[label], file) == file) continue;
    ++files_of_label[label];
    members.push_back({keys[file], file, label});
  }
  const std::vector<uint32_t> strata = NumberStrata(labels.names(), files_of_label, seed);
  for (Contender& member : members) member.stratum = strata[member.stratum];
  std::ranges::sort(members, {},
                    [](const Contender& m) { return std::tie(m.key.high, m.key.low, m.stratum); });

  Samples samples{std::vector(files.size(), kNone), {}, strata.size(), labels.names().size() > 1};
  for (size_t i = 0; i < members.size(); ++i) {
    if (i == 0 || members[i].key != members[i - 1].key) samples.stratum.push_back(members[i].stratum);
    samples.of_file[members[i].file] = samples.size() - 1;
  }
  return samples;
}

}  // namespace feedfs
