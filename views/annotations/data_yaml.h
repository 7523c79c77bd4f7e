// The data.yaml of a YOLO dataset, read and rewritten with libyaml.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tables/table.h"

namespace feedfs {

using ClassNames = std::map<uint64_t, std::string>;

struct DataYaml {
  static constexpr uint64_t kLargest = 4 * kMiB;
  static constexpr std::array<std::string_view, 3> kParts = {"train", "val", "test"};
  // For each of those, its folders or lists of images.
  using Places = std::array<std::vector<std::string>, kParts.size()>;

  // None if it names no classes.
  static Result<std::optional<DataYaml>> Parse(std::string text);
  // With these places and no `path`, so that they start from its own folder. Comments are lost.
  Result<std::string> WithPlaces(const Places& other) const;

  std::string text = "{}";
  ClassNames names;
  bool has_new_names = false;  // Which the text lacks.
  std::string path;
  Places places;
};

bool IsNamedAsYaml(std::string_view path);
// As --labels takes and stores a data.yaml.
Result<Table> TableOfClassNames(std::string text);
ClassNames ClassNamesIn(const Table& table);
// Of a classes.txt, which has a name on each line.
Result<ClassNames> ParseClassList(std::string_view bytes, const std::string& encoding = "");

}  // namespace feedfs
