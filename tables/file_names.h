// What the names of files and folders say of a dataset's shape.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace feedfs {

// Removes the next run of letters or of digits from the front of `name`, with what stands before it. A
// capital after a small letter begins a word. Empty at the end.
std::string_view TakeWord(std::string_view& name);

// Without its last word, and what stands before that. Empty if it has no other.
std::string_view WithoutLastWord(std::string_view name);
bool HasDigit(std::string_view text);
// Without its digits, spaces and punctuation.
std::string LettersOf(std::string_view name);

// More files than this whose names merely begin alike are rather a class than a sample.
inline constexpr size_t kMostFilesOfSample = 16;

// Among more siblings, bullet_train and test_tube are classes.
inline constexpr size_t kMostSiblingsOfParts = 12;

// A folder's name as that of a part of a dataset, such as val2017 or seg_train.
struct PartName {
  static PartName Of(std::string_view name);

  std::string_view part;  // "train", "val", "test" or "fold"; empty if it names none.
  std::string rest;       // Its other words, less the numbers.
};

// The deepest that both paths lie in, with its slash.
std::string_view CommonFolder(std::string_view one, std::string_view other);
// Of two folders' paths.
bool AreInDifferentParts(std::string_view one, std::string_view other);
// Whether a folder's name is that of a piece of a dataset, and so of no class: shard-003, patient7,
// 2024-01-31.
bool NamesAPiece(std::string_view name);

// Files of one kind can stand in for one another, as a JPEG and a PNG can. Pictures have the lowest number,
// then other media, arrays, text and chunks of arrays. Any other extension is a kind of its own.
using FileKind = uint32_t;
FileKind KindOfFile(std::string_view path);
inline constexpr FileKind kPictureKind = 0;
inline constexpr FileKind kTextKind = 4;
inline constexpr FileKind kChunkKind = 5;

// Whether its extension is that of a picture that feedfs decodes.
bool IsNamedAsImage(std::string_view path);

// Without the extension, and any that stand before it and name a format, as in p01.nii.gz or 1.jpg.json.
std::string_view WithoutFormats(std::string_view path);

}  // namespace feedfs
