#include "base/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "base/text.h"

namespace feedfs {
namespace {

using Converter = std::unique_ptr<void, decltype(&iconv_close)>;

Result<Converter> OpenConverter(const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) != -1) return Converter(opened, iconv_close);
  return InvalidError("there is no encoding {}; 'iconv -l' lists them, such as cp1252 and cp932",
                      ShellQuote(encoding));
}

}  // namespace

Status CheckEncoding(const std::string& encoding) { return OpenConverter(encoding).status(); }

Result<std::string> ConvertToUtf8(std::string_view bytes, const std::string& encoding) {
  FEEDFS_ASSIGN(const Converter converter, OpenConverter(encoding));
  std::string text;
  char* in = const_cast<char*>(bytes.data());
  size_t left = bytes.size();
  int error = E2BIG;
  while (error == E2BIG) {
    size_t room = left + 16;
    text.resize(text.size() + room);
    char* out = text.data() + text.size() - room;
    // The second call writes out a letter that was held back in case an accent followed.
    const bool failed = iconv(converter.get(), &in, &left, &out, &room) == static_cast<size_t>(-1) ||
                        iconv(converter.get(), nullptr, nullptr, &out, &room) == static_cast<size_t>(-1);
    error = failed ? errno : 0;
    text.resize(text.size() - room);
  }
  const std::string_view sound = std::string_view(text).substr(0, text.find('\0'));
  if (error == 0 && sound.size() == text.size()) return text;
  const char line_end = !Has(sound, '\n') ? '\r' : '\n';
  return InvalidError("line {} is not text in {}", 1 + std::ranges::count(sound, line_end), encoding);
}

Result<std::string> DecodeText(std::string_view bytes, const std::string& encoding) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const bool wide = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  Result<std::string> text = ConvertToUtf8(bytes, wide ? "UTF-16" : "UTF-8");
  // ISO 2022 is ASCII with escapes, which would pass for UTF-8.
  if (!encoding.empty() && (!text.ok() || Has(*text, "\x1b$"))) text = ConvertToUtf8(bytes, encoding);
  while (text.ok() && text->starts_with(kByteOrderMark)) text->erase(0, kByteOrderMark.size());
  return text;
}

std::vector<std::string_view> SplitLines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (true) {
    const std::string_view line(text.begin(), std::ranges::find_first_of(text, std::string_view("\r\n")));
    lines.push_back(line);
    text.remove_prefix(line.size());
    if (text.empty()) return lines;
    text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
}

}  // namespace feedfs
