#include "base/text.h"

#include <strings.h>

#include <unistd.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>

namespace feedfs {

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string ToLower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t cut = text.find(separator); cut != std::string_view::npos; cut = text.find(separator)) {
    parts.push_back(text.substr(0, cut));
    text.remove_prefix(cut + 1);
  }
  parts.push_back(text);
  return parts;
}

std::pair<std::string_view, std::string_view> SplitAt(std::string_view text, char separator) {
  const size_t at = text.find(separator);
  return {text.substr(0, at), at == std::string_view::npos ? "" : text.substr(at + 1)};
}

std::string FirstOf(std::initializer_list<std::string> choices) {
  for (const std::string& choice : choices) {
    if (!Trim(choice).empty()) return std::string(Trim(choice));
  }
  return "";
}

std::string Hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  hex.reserve(2 * bytes.size());
  for (const unsigned char byte : bytes) {
    hex += kDigits[byte >> 4];
    hex += kDigits[byte & 15];
  }
  return hex;
}

std::string FromHex(std::string_view hex) {
  std::string bytes;
  for (size_t i = 0; i < hex.size(); i += 2)
    bytes += static_cast<char>(ParseUnsigned(hex.substr(i, 2), 16).value_or(0));
  return bytes;
}

std::optional<uint64_t> ParseUnsigned(std::string_view text, int base) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<char32_t> TakeCodePoint(std::string_view& text) {
  utf8proc_int32_t code_point = -1;
  const utf8proc_ssize_t size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                                 static_cast<utf8proc_ssize_t>(text.size()), &code_point);
  if (size <= 0) return std::nullopt;
  text.remove_prefix(size);
  return code_point;
}

void AppendCodePoint(std::string& text, char32_t code_point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(reinterpret_cast<const char*>(bytes.data()),
              utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data()));
}

bool IsUtf8(std::string_view text) {
  while (TakeCodePoint(text)) {
  }
  return text.empty();
}

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    std::string_view rest = text;
    const char32_t code_point = TakeCodePoint(rest).value_or(0);
    if (code_point >= 0x20 && (code_point < 0x7f || code_point >= 0xa0)) {
      out += text.substr(0, text.size() - rest.size());
      text = rest;
    } else {
      out += text[0] == '\n' ? "\\n" : "\\x" + Hex(text.substr(0, 1));
      text.remove_prefix(1);
    }
  }
  return out;
}

std::string ShellQuote(std::string_view text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || Has("/._-:+@,=", static_cast<char>(c));
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string GetEnv(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool EqualsIgnoringCase(std::string_view text, std::string_view word) {
  return text.size() == word.size() && strncasecmp(text.data(), word.data(), word.size()) == 0;
}

}  // namespace feedfs
