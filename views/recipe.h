// What a view is made from, and how: the command line of `view create`, in a form that can be run again.
#pragma once

#include <string>
#include <vector>

#include "backends/source.h"
#include "base/coding.h"
#include "catalog/catalog_format.h"

namespace feedfs {

inline constexpr std::string_view kStandardInput = "-";
inline constexpr std::string_view kAllColumns = "*";

struct Recipe {
  struct Source {
    std::string folder;  // Empty for the root.
    std::string uri;     // A URL or an absolute path.
    SourceSettings settings;
    // It has to be a feedfs mount. Were it listed as a folder once unmounted, every file would be gone.
    bool live = false;
  };
  struct Table {
    std::string uri;  // As a source's, or kStandardInput.
    std::string on;
    SourceSettings settings;
    std::string encoding;  // In place of the recipe's, if a refresh had to find it out.

    std::string name() const { return uri == kStandardInput ? "standard input" : uri; }
  };

  enum class Expand { kNo, kFolders, kMerge };  // The values are stored.

  enum class UnevenClasses { kFail, kDrop, kKeep };  // Likewise.

  // Whether it shows what is inside its sources' files.
  bool Unpacks() const { return expand != Expand::kNo || rows; }
  // Whether it does anything to its sources but list, expand and merge them.
  bool HasSteps() const;
  // Whether it may leave files out or move them.
  bool Reshapes() const;
  // Whether it has any of --exclude, --dedup and --sample.
  bool Summarises() const { return !exclude.empty() || !dedup.empty() || !sample.empty(); }
  // Whether --sample keeps the labels' proportions.
  bool IsBalanced() const;
  // Its conditions and templates, as one text.
  std::string Expressions() const;
  // Whether those may name this column.
  bool Mentions(std::string_view column) const;
  // Finds the mistakes that show without data.
  Status Check() const;
  // The arguments of `view create` after the name, a flag and its value to an element, quoted for a shell.
  std::vector<std::string> Spell() const;

  void EncodeTo(Encoder& out) const;
  static Recipe DecodeFrom(Decoder& in);
  // The members from `exclude` to `balance`, which are stored apart.
  void EncodeSummaryTo(Encoder& out) const;
  void DecodeSummaryFrom(Decoder& in);
  // Likewise, those from `encoding` to `is_migrated`.
  void EncodeRulesTo(Encoder& out) const;
  void DecodeRulesFrom(Decoder& in);

  std::vector<Source> sources;
  Expand expand = Expand::kNo;
  bool skip_damaged = false;
  bool keep_junk = false;
  std::vector<Table> tables;
  // For each of these, empty means that it was not given.
  std::string label_from;
  std::vector<std::string> where;
  std::string group;
  std::string sample;
  std::string layout;
  std::string split;
  uint64_t seed = 0;
  std::vector<std::string> exclude;  // Views' names, with a folder or not.
  std::string embeddings;
  std::string dedup;
  std::string select;
  std::string score;
  std::string drop_hardest;
  std::string balance;

  std::string encoding;
  UnevenClasses uneven_classes = UnevenClasses::kFail;
  // It comes from a view of version 1 or 2, which did not record its tables' encodings, and whose parts may
  // differ.
  bool is_migrated = false;

  std::vector<std::string> keep;  // Globs.

  bool rows = false;
  std::string metadata;  // Columns with commas between, or kAllColumns.
};

// For the FOLDER of FOLDER=SOURCE.
Status CheckFolder(std::string_view folder);

}  // namespace feedfs
