// Reads a path for the role of its file in a sample, and for what is left without that: images/7.png and
// masks/7_mask.png both come to the name 7 in the top folder.
#pragma once

#include <cstdint>
#include <string_view>

namespace feedfs {

// Of a folder's path, or of a file's name without its extensions.
struct Roles {
  // With `masks_are_class`, the word "mask" is like any other.
  static Roles Of(std::string_view text, bool masks_are_class);

  uint64_t rest = 0;               // A hash of the words that name no role; 0 if there are none.
  uint64_t before_annotation = 0;  // Likewise, of those before the first that names an annotation.
  uint64_t side = 0;               // A hash of words such as left and right, which may be classes too; or 0.
  uint8_t annotations = 0;         // Words such as mask and label.
  uint8_t plain = 0;               // Those of them that are everyday words too.
};

// Whether a folder's name says only what its files are, as "images" does, and so is no class.
bool IsGenericFolder(std::string_view name);
bool IsAnnotationFolder(std::string_view name);
// As in no_mask, which shows that a folder called mask is a class.
bool NegatesMask(std::string_view path);

}  // namespace feedfs
