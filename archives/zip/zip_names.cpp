#include "archives/zip/zip_names.h"

#include <sys/stat.h>

#include <algorithm>
#include <cctype>

#include "archives/codecs/byte_stream.h"
#include "base/encoding.h"
#include "base/hash.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr unsigned kUnicodePath = 0x7075;
constexpr unsigned kUnixOwner = 0x7875;
constexpr unsigned kOlderUnixOwner = 0x7855;
constexpr unsigned kOldestUnixOwner = 0x5855;

bool IsHigh(char c) { return static_cast<unsigned char>(c) >= 0x80; }

// In Shift-JIS, GBK and Big5, a backslash may be the second byte of a character. With no encoding to tell by,
// it is taken for that if the zip has slashes. Otherwise this fails, unless it follows a Latin word such as
// café.
bool ReplaceSeparators(std::string& name, bool zip_has_slashes) {
  const auto is_latin = [&](size_t i) { return std::isalpha(static_cast<unsigned char>(name[i])) != 0; };
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '\\') name[i] = '/';
    if (!IsHigh(name[i])) continue;
    if (!zip_has_slashes && name[i + 1] == '\\') {
      if (i < 3 || !is_latin(i - 1) || !is_latin(i - 2) || !is_latin(i - 3)) return false;
      name[i + 1] = '/';
    }
    ++i;
  }
  return true;
}

void ReplaceAll(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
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

RawMember NameZipMember(std::string_view name, bool marked_as_utf8, std::string_view extras,
                        std::optional<unsigned> unix_mode) {
  // Libraries claim Unix wherever they run, but only zippers of real files record an owner or a type.
  const bool from_disk =
      unix_mode && (FindExtraField(extras, kUnixOwner) || FindExtraField(extras, kOlderUnixOwner) ||
                    FindExtraField(extras, kOldestUnixOwner));
  // A version, and the CRC of the name that it stands for, which a later tool may have changed.
  const std::string_view unicode = FindExtraField(extras, kUnicodePath).value_or("");
  if (unicode.size() > 5 && unicode[0] == 1 && LittleEndian(unicode, 1, 4) == Crc32(0, name)) {
    name = unicode.substr(5);
    marked_as_utf8 = true;
  }
  RawMember member{.name = std::string(name)};
  if (!marked_as_utf8 || !IsUtf8(name)) member.naming |= RawMember::kLegacyEncoding;
  if (from_disk) member.naming |= RawMember::kFromUnixDisk;
  if (!from_disk && (unix_mode.value_or(0) & S_IFMT) == 0) member.naming |= RawMember::kBackslashes;
  return member;
}

Result<std::string> DecodeZipNames(std::span<RawMember> members, const std::string& encoding) {
  // Many writers leave UTF-8 unmarked. One short name in another encoding may pass for it, but not all will.
  const auto is_foreign = [](const RawMember& member) {
    return (member.naming & RawMember::kLegacyEncoding) != 0 && !IsUtf8(member.name);
  };
  const bool in_encoding = !encoding.empty() && std::ranges::any_of(members, is_foreign);
  const bool has_slashes =
      std::ranges::any_of(members, [](const RawMember& member) { return Has(member.name, '/'); });
  // In Shift-JIS proper, that byte is the yen sign.
  const Result<std::string> backslash = ConvertToUtf8("\\", in_encoding ? encoding : "UTF-8");
  std::string garbled;
  for (RawMember& member : members) {
    const bool separators = (member.naming & RawMember::kBackslashes) != 0;
    if (in_encoding && (member.naming & RawMember::kLegacyEncoding) != 0) {
      Result<std::string> name = ConvertToUtf8(member.name, encoding);
      if (!name.ok() || !backslash.ok())
        return InvalidError("the name '{}' is not in {}; check --encoding", member.name, encoding);
      member.name = *std::move(name);
      if (separators) ReplaceAll(member.name, *backslash, "/");
      if (Result<std::string> target = ConvertToUtf8(member.detail, encoding); target.ok())
        member.detail = *target;
    } else if (is_foreign(member) && (member.naming & RawMember::kFromUnixDisk) == 0) {
      if (separators && !ReplaceSeparators(member.name, has_slashes)) {
        return InvalidError(
            "the zip's name '{}' is not Unicode, and its backslash may or may not end "
            "a folder; give its --encoding, such as cp932, cp866 or cp850",
            member.name);
      }
      // It fails only for a NUL, and such a name is left out later.
      if (Result<std::string> name = ConvertToUtf8(member.name, "CP437"); name.ok()) member.name = *name;
      if (garbled.empty()) garbled = member.name;
    } else if (separators) {
      std::ranges::replace(member.name, '\\', '/');
    }
    if (member.kind == RawMember::Kind::kFile && member.step.in_zip && member.step.size == 0 &&
        member.name.ends_with('/'))
      member.kind = RawMember::Kind::kFolder;
  }
  return garbled;
}

}  // namespace feedfs
