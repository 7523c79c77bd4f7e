// Small operations on byte strings, which need not be UTF-8.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace feedfs {

inline bool Has(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }
inline bool Has(std::string_view text, char c) { return text.find(c) != text.npos; }
bool IsIn(const auto& value, const auto& values) {
  return std::find(values.begin(), values.end(), value) != values.end();
}
inline bool HasAnyOf(std::string_view text, std::string_view set) {
  return text.find_first_of(set) != text.npos;
}
inline bool HasOnly(std::string_view text, std::string_view set) {
  return text.find_first_not_of(set) == text.npos;
}

std::string_view Trim(std::string_view text);
std::string ToLower(std::string_view text);
// Keeps empty parts, so the result has one more element than `text` has separators.
std::vector<std::string_view> Split(std::string_view text, char separator);
// What stands before and after the first `separator`. With none, the first is all of `text`.
std::pair<std::string_view, std::string_view> SplitAt(std::string_view text, char separator);
// The first that is not blank, trimmed; or "".
std::string FirstOf(std::initializer_list<std::string> choices);
std::string Hex(std::string_view bytes);
std::string FromHex(std::string_view hex);
// Digits only, and all of `text`.
std::optional<uint64_t> ParseUnsigned(std::string_view text, int base = 10);

// Removes one code point from the front of `text`. Leaves `text` alone if it does not begin with UTF-8.
std::optional<char32_t> TakeCodePoint(std::string_view& text);
void AppendCodePoint(std::string& text, char32_t code_point);
bool IsUtf8(std::string_view text);

// `text` with control characters and broken UTF-8 spelt as \n or \xNN, so that it is safe on a terminal.
std::string Printable(std::string_view text);
// `text` as one word of a shell command, for the remedies in messages.
std::string ShellQuote(std::string_view text);

// The variable's value, or "" if it is unset.
std::string GetEnv(const char* name);

// Of ASCII letters.
bool EqualsIgnoringCase(std::string_view text, std::string_view word);

// On one line, with U+FFFD for what is not UTF-8.
template <typename Json>
std::string DumpJson(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// What a clone has in place of a large file that it has not fetched.
inline bool IsLfsPointer(std::string_view bytes) { return bytes.starts_with("version https://git-lfs"); }
inline constexpr std::string_view kLfsPointer = "only a Git LFS pointer; 'git lfs pull' fetches the file";

}  // namespace feedfs
