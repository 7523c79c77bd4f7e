#include "archives/zip_names.h"

#include <iconv.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>

#include "archives/byte_stream.h"
#include "archives/crc.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr unsigned kUnicodePath = 0x7075;
constexpr unsigned kUnixOwner = 0x7875;
constexpr unsigned kOlderUnixOwner = 0x7855;
constexpr unsigned kOldestUnixOwner = 0x5855;

// Unchanged if the system has no table for it.
std::string FromCodePage437(std::string name) {
  thread_local const std::unique_ptr<void, decltype(&iconv_close)> converter = [] {
    iconv_t opened = iconv_open("UTF-8", "CP437");
    return std::unique_ptr<void, decltype(&iconv_close)>(
        reinterpret_cast<intptr_t>(opened) == -1 ? nullptr : opened, iconv_close);
  }();
  std::string text(3 * name.size(), '\0');
  char* in = name.data();
  char* out = text.data();
  size_t in_left = name.size();
  size_t out_left = text.size();
  if (!converter || iconv(converter.get(), &in, &in_left, &out, &out_left) == static_cast<size_t>(-1))
    return name;
  return text.substr(0, text.size() - out_left);
}

}  // namespace

std::optional<std::string_view> FindExtraField(std::string_view extras, unsigned id) {
  while (extras.size() >= 4) {
    const std::string_view data = extras.substr(4, LittleEndian(extras, 2, 2));
    if (LittleEndian(extras, 0, 2) == id) return data;
    extras.remove_prefix(4 + data.size());
  }
  return std::nullopt;
}

// The flag for UTF-8 is not asked: many writers omit it, and other text is hardly ever valid UTF-8.
std::string DecodeZipName(std::string_view name, std::string_view extras, std::optional<unsigned> unix_mode) {
  // Libraries claim Unix wherever they run, but only zippers of real files record an owner or a type.
  const bool verbatim =
      unix_mode && (FindExtraField(extras, kUnixOwner) || FindExtraField(extras, kOlderUnixOwner) ||
                    FindExtraField(extras, kOldestUnixOwner));
  // A version, and the CRC of the name that it stands for, which a later tool may have changed.
  const std::string_view unicode = FindExtraField(extras, kUnicodePath).value_or("");
  if (unicode.size() > 5 && unicode[0] == 1 && LittleEndian(unicode, 1, 4) == Crc32(0, name))
    name = unicode.substr(5);
  if (verbatim) return std::string(name);
  std::string text = IsUtf8(name) ? std::string(name) : FromCodePage437(std::string(name));
  if ((unix_mode.value_or(0) & S_IFMT) == 0) std::ranges::replace(text, '\\', '/');
  return text;
}

}  // namespace feedfs
