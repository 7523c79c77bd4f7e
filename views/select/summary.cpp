#include "views/select/summary.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/units.h"
#include "tables/numbers.h"
#include "tables/unicode.h"
#include "views/groups/class_cover.h"
#include "views/select/k_center.h"
#include "views/select/near_duplicates.h"
#include "views/select/score_orders.h"
#include "views/select/strata.h"
#include "views/sql/query.h"

namespace feedfs {
namespace {

class Summariser {
 public:
  Summariser(const FileSet& files, const std::vector<bool>& rows, const Recipe& recipe, Method method,
             const SelectionInputs& aids, Samples samples)
      : files_(files),
        rows_(rows),
        recipe_(recipe),
        method_(method),
        aids_(aids),
        samples_(std::move(samples)),
        wanted_(files.size()),
        excluded_(samples_.size()),
        bytes_(samples_.size()) {
    for (FileId file = 0; file < files_.size(); ++file) {
      const uint32_t sample = samples_.of_file[file];
      wanted_[file] = sample != Samples::kNone;
      if (!wanted_[file]) continue;
      if (!aids_.excluded.empty() && aids_.excluded[file]) excluded_[sample] = true;
      bytes_[sample] += files_.files[file].size;
    }
  }

  Result<std::vector<bool>> Run() {
    std::vector<bool> chosen = excluded_;
    chosen.flip();
    if (std::ranges::count(chosen, true) == 0) return std::vector<bool>(files_.size());
    if (aids_.embeddings) FEEDFS_TRY(FindEmbeddings());
    if (!recipe_.dedup.empty()) FEEDFS_TRY(Deduplicate(chosen));
    if (!recipe_.sample.empty()) FEEDFS_TRY(Draw(chosen));
    std::vector<bool> files(files_.size());
    for (FileId file = 0; file < files_.size(); ++file)
      files[file] = wanted_[file] && chosen[samples_.of_file[file]];
    return files;
  }

 private:
  // `has` tells of each sample whether it has `what`. Some have to.
  template <typename Has>
  Status CheckSomeHave(const Has& has, const char* what, const char* fate, const char* remedy) const {
    uint64_t having = 0;
    uint64_t lacking = 0;
    for (uint32_t sample = 0; sample < samples_.size(); ++sample)
      (has(sample) ? having : lacking) += excluded_[sample] ? 0 : 1;
    if (lacking == 0) return {};
    const auto example = std::ranges::find_if(samples_.of_file, [&](uint32_t sample) {
      return sample != Samples::kNone && !excluded_[sample] && !has(sample);
    });
    const std::string file = files_.Describe(example - samples_.of_file.begin());
    if (having == 0) return InvalidError("there is no {} for any sample, such as {}; {}", what, file, remedy);
    LogWarning("there is no {} for {}, such as {}; those {}", what, FormatCount(lacking, "sample"), file,
               fate);
    return {};
  }

  // A sample's is that of its first file that has one.
  Status FindEmbeddings() {
    FEEDFS_ASSIGN(const std::vector<uint32_t> of_file, aids_.embeddings->RowsOf(files_, wanted_));
    embedding_.assign(samples_.size(), Embeddings::kNoRow);
    has_several_.resize(samples_.size());
    std::optional<FileId> passed_over;
    for (FileId file = 0; file < files_.size(); ++file) {
      if (of_file[file] == Embeddings::kNoRow) continue;
      const uint32_t sample = samples_.of_file[file];
      has_several_[sample] = embedding_[sample] != Embeddings::kNoRow;
      if (has_several_[sample]) {
        passed_over = file;
      } else {
        embedding_[sample] = of_file[file];
      }
    }
    if (passed_over) {
      LogWarning(
          "there are several embeddings for {}, such as that of {}; kcenter takes the first, and --dedup "
          "passes them over. To choose one, embed with --where",
          FormatCount(std::ranges::count(has_several_, true), "sample"), files_.Describe(*passed_over));
    }
    return CheckSomeHave([&](uint32_t sample) { return embedding_[sample] != Embeddings::kNoRow; },
                         "embedding", method_ == Method::kKCenter ? "come last" : "are not compared",
                         "check --embeddings");
  }

  // A sample's is the highest of its rows'.
  Status FindScores() {
    FEEDFS_ASSIGN(const Column column, ColumnOf(files_, "--score", recipe_.score, wanted_));
    scores_.assign(samples_.size(), NAN);
    for (RowId row = 0; row < files_.rows(); ++row) {
      const FileId file = files_.file_of_row[row];
      if (!rows_[row] || IsMissingMark(column[row])) continue;
      const Result<std::string> plain = ReadNumber(column[row], column.notation.decimal_mark);
      if (plain.status().code() == Code::kInvalid) {
        return InvalidError(
            "--score has values such as {}, which can be read as two numbers; "
            "save them with a decimal point and no separators",
            Quoted(column[row]));
      }
      const std::optional<double> score = plain.ok() ? ParseNumber(*plain) : std::nullopt;
      if (!score || !std::isfinite(*score)) {
        return InvalidError(
            "--score is {} for {}, which is no finite number; choose a "
            "column of numbers, or leave the file out with --where",
            Quoted(column[row]), files_.Describe(file));
      }
      double& highest = scores_[samples_.of_file[file]];
      highest = std::fmax(highest, *score);
    }
    return CheckSomeHave([&](uint32_t sample) { return !std::isnan(scores_[sample]); }, "score", "come last",
                         "check --score");
  }

  Status Deduplicate(std::vector<bool>& chosen) const {
    FEEDFS_ASSIGN(const float similarity, ParseSimilarity(recipe_.dedup));
    std::vector<Point> points;
    for (uint32_t sample = 0; sample < samples_.size(); ++sample) {
      if (embedding_[sample] != Embeddings::kNoRow && !has_several_[sample])
        points.push_back({sample, embedding_[sample]});
    }
    const std::vector<bool> duplicates =
        FindNearDuplicates(aids_.embeddings->matrix(), std::move(points), excluded_, similarity);
    LogInfo("--dedup removed {} of {}", FormatCount(std::ranges::count(duplicates, true)),
            FormatCount(std::ranges::count(chosen, true), "sample"));
    for (uint32_t sample = 0; sample < samples_.size(); ++sample)
      chosen[sample] = chosen[sample] && !duplicates[sample];
    return {};
  }

  // At least the first `depths` of each stratum. Those that the method knows nothing of come last.
  Result<Strata> Rank(const Strata& strata, const std::vector<uint64_t>& depths) const {
    if (method_ == Method::kRandom) return strata;
    Strata known(strata.size());
    Strata unknown(strata.size());
    uint64_t count = 0;
    for (size_t i = 0; i < strata.size(); ++i) {
      std::ranges::partition_copy(
          strata[i], std::back_inserter(known[i]), std::back_inserter(unknown[i]), [&](uint32_t sample) {
            return method_ == Method::kKCenter ? embedding_[sample] != Embeddings::kNoRow
                                               : !std::isnan(scores_[sample]);
          });
      count += known[i].size();
    }
    if (method_ == Method::kKCenter) known = Spread(known, depths);
    if (method_ == Method::kTop) OrderByTopScore(scores_, known);
    if (method_ == Method::kCoverage) {
      FEEDFS_ASSIGN(const SampleSize hardest, SampleSize::ParseHardest(recipe_.drop_hardest));
      OrderForCoverage(scores_, hardest.Of(count), known);
    }
    for (size_t i = 0; i < strata.size(); ++i) std::ranges::copy(unknown[i], std::back_inserter(known[i]));
    return known;
  }

  // What is excluded has been chosen before, so the new samples keep away from that too.
  Strata Spread(const Strata& strata, const std::vector<uint64_t>& depths) const {
    std::vector<Traversal> traversals(strata.size());
    for (size_t i = 0; i < strata.size(); ++i) {
      traversals[i].count = depths[i];
      for (const uint32_t sample : strata[i]) traversals[i].points.push_back({sample, embedding_[sample]});
    }
    for (uint32_t sample = 0; sample < samples_.size(); ++sample) {
      if (!excluded_[sample] || embedding_[sample] == Embeddings::kNoRow) continue;
      traversals[samples_.stratum[sample]].centres.push_back({sample, embedding_[sample]});
      // The last stratum has no label, and so may have any.
      if (samples_.stratum[sample] + 1 < strata.size())
        traversals.back().centres.push_back({sample, embedding_[sample]});
    }
    return TraverseFarthestFirst(aids_.embeddings->matrix(), std::move(traversals));
  }

  Status Draw(std::vector<bool>& chosen) {
    FEEDFS_ASSIGN(const SampleSize size, SampleSize::Parse(recipe_.sample));
    if (!recipe_.score.empty()) FEEDFS_TRY(FindScores());
    if (!recipe_.IsBalanced()) {
      std::ranges::fill(samples_.stratum, 0);
    } else if (!samples_.labelled && !files_.columns.empty() && method_ == Method::kRandom) {
      LogInfo("there are no labels to keep in proportion; --label-from names the column that has them");
    }
    Strata strata(samples_.strata);
    std::vector<uint64_t> sizes(strata.size());
    const uint64_t offered = std::ranges::count(chosen, true);
    uint64_t available = 0;
    uint64_t bytes = 0;
    for (uint32_t sample = 0; sample < samples_.size(); ++sample) {
      if (size.bytes() > 0 && bytes_[sample] > size.bytes()) chosen[sample] = false;
      if (!chosen[sample]) continue;
      strata[samples_.stratum[sample]].push_back(sample);
      ++sizes[samples_.stratum[sample]];
      ++available;
      bytes += bytes_[sample];
    }
    if (available < offered)
      LogWarning("left out {} larger than all of --sample", FormatCount(offered - available, "sample"));
    if (available == 0) return {};
    if (size.bytes() > bytes || size.Of(available) > available) {
      LogWarning("--sample asks for more than the {} that there are; all are kept",
                 size.bytes() > 0 ? FormatSize(bytes) : FormatCount(available, "sample"));
      return {};
    }
    const std::vector<bool> offered_ones = chosen;
    Strata ranked;
    if (size.bytes() > 0) {
      FEEDFS_ASSIGN(ranked, DrawToFit(strata, sizes, size.bytes(),
                                      static_cast<double>(available) / static_cast<double>(bytes), chosen));
    } else {
      const std::vector<uint64_t> places = Apportion(sizes, size.Of(available));
      FEEDFS_ASSIGN(ranked, Rank(strata, places));
      chosen.assign(chosen.size(), false);
      for (size_t i = 0; i < ranked.size(); ++i) {
        for (const uint32_t sample : std::span(ranked[i]).first(places[i])) chosen[sample] = true;
      }
    }
    const ClassCover cover(files_, samples_, aids_.cells);
    if (!cover.IsMetBy(chosen, offered_ones)) {
      const auto cost = [&](uint32_t sample) { return size.bytes() > 0 ? bytes_[sample] : 1; };
      cover.Choose(OrderOfDrawing(strata, std::move(ranked)), cost,
                   size.bytes() > 0 ? size.bytes() : size.Of(available), chosen);
    }
    if (size.bytes() > 0) {
      uint64_t taken = 0;
      for (uint32_t sample = 0; sample < samples_.size(); ++sample)
        taken += chosen[sample] ? bytes_[sample] : 0;
      LogInfo("{} is room for {}, which take {}", FormatSize(size.bytes()),
              FormatCount(std::ranges::count(chosen, true), "sample"), FormatSize(taken));
    }
    return {};
  }

  // Of all samples. Those that the method did not get to follow the others of their stratum.
  std::vector<uint32_t> OrderOfDrawing(const Strata& strata, Strata ranked) const {
    std::vector<bool> is_ranked(samples_.size());
    std::vector<uint64_t> sizes;
    for (size_t i = 0; i < strata.size(); ++i) {
      for (const uint32_t sample : ranked[i]) is_ranked[sample] = true;
      std::ranges::copy_if(strata[i], std::back_inserter(ranked[i]),
                           [&](uint32_t sample) { return !is_ranked[sample]; });
      sizes.push_back(strata[i].size());
    }
    std::vector<uint32_t> order;
    std::vector<uint64_t> given(sizes.size());
    GiveOutPlaces(sizes, UINT64_MAX, [&](size_t stratum) {
      order.push_back(ranked[stratum][given[stratum]++]);
      return true;
    });
    return order;
  }

  // How many fit is known only once they are ranked, and ranking all can be much work. So it begins with a
  // guess. Returns the ranking.
  Result<Strata> DrawToFit(const Strata& strata, const std::vector<uint64_t>& sizes, uint64_t room,
                           double samples_a_byte, std::vector<bool>& chosen) const {
    for (auto guess = static_cast<uint64_t>(1.25 * samples_a_byte * static_cast<double>(room)) + 1;;
         guess *= 2) {
      FEEDFS_ASSIGN(Strata ranked, Rank(strata, Apportion(sizes, guess)));
      chosen.assign(chosen.size(), false);
      std::vector<uint64_t> given(sizes.size());
      uint64_t count = 0;
      uint64_t left = room;
      GiveOutPlaces(sizes, guess, [&](size_t stratum) {
        const uint32_t sample = ranked[stratum][given[stratum]++];
        if (bytes_[sample] > left) return false;
        left -= bytes_[sample];
        chosen[sample] = true;
        ++count;
        return true;
      });
      if (count < guess) return ranked;
    }
  }

  const FileSet& files_;
  const std::vector<bool>& rows_;
  const Recipe& recipe_;
  const Method method_;
  const SelectionInputs& aids_;
  Samples samples_;
  std::vector<bool> wanted_;    // By file. The rest are by sample.
  std::vector<bool> excluded_;  // Any of its files is.
  std::vector<uint64_t> bytes_;
  std::vector<uint32_t> embedding_;
  std::vector<bool> has_several_;
  std::vector<double> scores_;
};

}  // namespace

Result<std::vector<bool>> Summarise(const FileSet& files, const std::vector<bool>& rows,
                                    const std::vector<Hash128>& keys, const Recipe& recipe,
                                    const SelectionInputs& aids) {
  FEEDFS_ASSIGN(const Method method, ParseMethod(recipe.select));
  return Summariser(files, rows, recipe, method, aids, Samples::Of(files, rows, keys, recipe.seed)).Run();
}

}  // namespace feedfs
