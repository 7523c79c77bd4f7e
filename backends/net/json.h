// Reads the JSON of replies and credential files, in which any field may be missing or of another type.
// It also keeps nlohmann-json, which is slow to compile, in one file.
#pragma once

#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace feedfs {

class JsonValue {
 public:
  // What is no JSON gives a value that is neither an object nor an array.
  static JsonValue Parse(std::string_view text);

  bool is_object() const;
  bool is_array() const;
  bool is_true() const;
  // A string as it is, a number as it is written, and anything else as "".
  std::string text() const;
  // Whatever is absent is such an empty value.
  JsonValue operator[](const std::string& key) const;
  std::vector<JsonValue> items() const;
  // Those of an object, as text.
  std::map<std::string, std::string> fields() const;
  // The text of an object with this one's fields, if it has any, and `fields`.
  std::string With(const std::map<std::string, std::string>& fields) const;

 private:
  std::shared_ptr<const nlohmann::json> value_;
};

}  // namespace feedfs
