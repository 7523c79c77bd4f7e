// What each part of a file's schema is to feedfs: a value of the row, a medium, or a medium's stored path.
#pragma once

#include <arrow/type.h>

#include <functional>

namespace feedfs {

// A field, with its leaves numbered as Parquet numbers columns.
struct Node {
  std::string name;
  std::vector<Node> children;  // A list's is its element.
  std::vector<int> value_leaves;
  bool has_text = false;  // Among those.
  bool is_list = false;
  std::vector<std::string>
      classes;  // Of a top field that Hugging Face calls a ClassLabel, or a list of them.
};

struct MediumLeaf {
  std::string name;
  std::vector<std::string> route;  // The names of the struct fields that lead to it.
  int leaf = 0;
  int path_leaf = -1;  // That of its stored path, if there is one.
  int lists = 0;
};

struct Schema {
  // `is_plain` tells whether a binary leaf is just bytes, and no enum or shape.
  static arrow::Result<Schema> Of(const arrow::Schema& given, const std::function<bool(int leaf)>& is_plain);

  std::vector<Node> fields;
  std::vector<MediumLeaf> media;
  int leaves = 0;
};

// Without the extension or dictionary around it.
const arrow::DataType& StorageOf(const arrow::DataType& type);
bool IsBinary(arrow::Type::type id);
bool IsString(arrow::Type::type id);

}  // namespace feedfs
