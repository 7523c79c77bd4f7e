#include "backends/net/json.h"

#include "base/text.h"

#include <nlohmann/json.hpp>

namespace feedfs {

JsonValue JsonValue::Parse(std::string_view text) {
  JsonValue parsed;
  parsed.value_ = std::make_shared<nlohmann::json>(nlohmann::json::parse(text, nullptr, false));
  return parsed;
}

bool JsonValue::is_object() const { return value_ && value_->is_object(); }
bool JsonValue::is_true() const { return value_ && *value_ == true; }
bool JsonValue::is_array() const { return value_ && value_->is_array(); }

std::string JsonValue::text() const {
  if (value_ && value_->is_string()) return value_->get<std::string>();
  return value_ && value_->is_number() ? value_->dump() : "";
}

JsonValue JsonValue::operator[](const std::string& key) const {
  JsonValue field;
  if (is_object() && value_->contains(key)) field.value_ = {value_, &value_->at(key)};
  return field;
}

std::vector<JsonValue> JsonValue::items() const {
  std::vector<JsonValue> items(is_array() ? value_->size() : 0);
  for (size_t i = 0; i < items.size(); ++i) items[i].value_ = {value_, &value_->at(i)};
  return items;
}

std::map<std::string, std::string> JsonValue::fields() const {
  std::map<std::string, std::string> fields;
  if (!is_object()) return fields;
  for (const auto& field : value_->items()) fields[field.key()] = (*this)[field.key()].text();
  return fields;
}

std::string JsonValue::With(const std::map<std::string, std::string>& fields) const {
  nlohmann::json object = is_object() ? *value_ : nlohmann::json::object();
  for (const auto& [key, text] : fields) object[key] = text;
  return DumpJson(object);
}

}  // namespace feedfs
