// What `feedfs check` finds, and how that is kept for the view's page.
#pragma once

#include <array>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "views/file_set.h"

namespace feedfs {

// The gravest first.
enum class Problem {
  kGone,
  kChanged,
  kUnreadable,
  kEmpty,
  kBadImage,
  kBadLabels,
  kLeak,
  kDuplicate,
  kNoLabel,
  kNoPartner,
  kNoFile,
  kMissingClass
};

struct ProblemText {
  std::string_view key;
  std::string_view title;
};
inline constexpr std::array<ProblemText, 12> kProblemTexts = {{
    {"gone", "Gone since the snapshot"},
    {"changed", "Changed since the snapshot"},
    {"unreadable", "Unreadable"},
    {"empty", "Empty"},
    {"bad_image", "Cut or undecodable images"},
    {"bad_labels", "Faulty annotations"},
    {"leak", "Identical to a file of another part"},
    {"duplicate", "Identical to another file"},
    {"no_label", "Without a label"},
    {"no_partner", "Without a partner"},
    {"no_file", "Rows without a file"},
    {"missing_class", "Classes missing from a part"},
}};
inline const ProblemText& TextOf(Problem problem) { return kProblemTexts.at(static_cast<size_t>(problem)); }

struct Finding {
  Problem problem;
  std::string path;  // Or the key of a row, or PART/CLASS.
  std::string detail;
  FileId file = kNoFileId;    // The one to leave out, if that mends it.
  bool spoils_sample = true;  // Else the file goes alone.
};

struct CheckReport {
  // Only the first `most` findings of each kind are listed.
  nlohmann::ordered_json ToJson(size_t most = SIZE_MAX) const;

  // The latest is kept in the data directory for each tree, as its files and values make it. None if there is
  // none that can be read.
  Status Save(const std::string& data_dir, const Catalog& tree) const;
  static std::optional<CheckReport> Load(const std::string& data_dir, const Catalog& tree);

  uint64_t files = 0;
  uint64_t bytes_read = 0;
  bool is_quick = false;
  WallTime checked_at = 0;
  std::array<uint64_t, kProblemTexts.size()> counts{};
  std::vector<Finding> findings;  // By problem, and then by path.
};

}  // namespace feedfs
