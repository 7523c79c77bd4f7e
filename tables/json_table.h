// Reads the JSON shapes that labels come in, streaming, so that memory follows the table and not the text:
//
//   [{"file": "a.jpg", "label": "dog"}, ...]   also one object a line, or inside a member of an object
//   [["a.jpg", "dog"], ...]
//   {"a.jpg": "dog", "b.jpg": ["dog", "cat"]}
//   {"a.jpg": {"label": "dog"}, "b.jpg": [{"label": "dog"}, {"label": "cat"}]}
//   COCO annotations
//
// A value that is nested further stays JSON text, for SQLite's JSON functions.
#pragma once

#include <string>
#include <string_view>

#include "tables/table.h"

namespace feedfs {

inline constexpr size_t kMaxJsonDepth = 500;

// As ParseTable, of UTF-8.
Result<Table> ParseJson(std::string_view text, const std::string& name);

// The elements of a JSON array of strings and numbers. None if `text` is anything else.
std::optional<std::vector<std::string>> ParseJsonList(std::string_view text);

}  // namespace feedfs
