// Which listed objects are left out of the tree, and why.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "backends/source.h"

namespace feedfs {

// The longest name that FUSE carries, which is also the longest S3 key.
inline constexpr size_t kMaxNameSize = 1024;

// The values are stored in catalogs.
enum class LeftOut { kJunk, kUnspellable, kShadowed, kUnreadable, kNoValue, kDuplicate, kDamaged, kNoBytes };

struct LeftOutText {
  std::string_view key;  // For JSON.
  std::string_view explanation;
};
inline constexpr std::array<LeftOutText, 8> kLeftOutTexts = {{
    {"junk", "junk such as .DS_Store, which --keep-junk shows"},
    {"unspellable", "no path can spell the key"},
    {"shadowed", "a folder has the same name"},
    {"unreadable", "a special file, or a link that is broken, loops or cannot be followed"},
    {"no_value", "a template needs a value that it lacks"},
    {"duplicate", "a later or an identical member of an archive has the same path"},
    {"damaged", "damaged or unsupported, and skipped as --skip-damaged asks"},
    {"no_bytes", "a cell is null, an empty list, or only the path of a file elsewhere"},
}};

bool IsSpellable(std::string_view name);
// Of a file: names with one slash between them and none at either end, of at most 16 KiB.
bool IsSpellablePath(std::string_view path);

// Judges an object by itself, so never as kShadowed.
std::optional<LeftOut> ReasonToLeaveOut(const ListedObject& object, bool keep_junk);

}  // namespace feedfs
