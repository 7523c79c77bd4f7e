// What Apache Arrow tells of a Parquet or Arrow file: its rows' values as text, and where to look for its
// media, which are its binary values. feedfs-arrow compiles this too, so it uses nothing else of feedfs's.
#pragma once

#include <optional>

#include "base/byte_range.h"
#include "tables/string_list.h"

namespace feedfs {

struct Shard {
  // It changes with the encoding, and with what feedfs-arrow makes of a file.
  static constexpr uint64_t kFormat = 1;

  struct Column {
    enum class Kind { kJson, kText, kClass };  // A class is its name, and the next column has its number.

    std::string name;
    Kind kind = Kind::kJson;
    StringList values;  // One a row. NULL is empty.
  };

  // A medium has a *slot* for each value or null, and one for a list that is empty or null.
  struct Slot {
    bool begins_row = false;
    bool has_bytes = false;
    ByteRange range;
    std::string head;  // The first bytes.
  };
  static constexpr size_t kHeadSize = 64;

  // One binary leaf of the schema.
  struct Medium {
    std::string name;
    // Parquet's greatest levels. The second is also how many lists it lies in.
    uint64_t definition = 0;
    uint64_t repetition = 0;
    StringList stored_paths;  // One a slot, or none at all.
    std::vector<Slot> slots;  // Of an Arrow file. A Parquet file has groups instead.
  };

  // One medium's pages in one row group.
  struct Chunk {
    ByteRange range;
    uint64_t unpacked = 0;
    uint64_t slots = 0;
    std::string codec;  // As Arrow calls it.
  };
  struct Group {
    uint64_t rows = 0;
    std::vector<Chunk> chunks;  // One a medium.
  };

  std::string Encode() const;
  // None unless its parts agree in number.
  static std::optional<Shard> Decode(std::string_view bytes);

  uint64_t rows = 0;
  std::vector<Column> columns;
  std::vector<std::string> bulky;  // Columns that were too large to be read unasked.
  std::vector<Medium> media;
  std::vector<Group> groups;
};

// How feedfs and feedfs-arrow talk. feedfs sends a file's size, a number of bulky columns to read, and their
// names. feedfs-arrow asks for bytes, and then answers with the Shard.
namespace wire {

inline constexpr const char* kDescribe = "__describe-1";  // Its argument.
// Each is followed by the beginnings and ends of ranges.
inline constexpr char kExpect = 'E';  // They will be read. There is no answer.
inline constexpr char kRead = 'R';    // One, whose bytes are the answer.
inline constexpr char kReadOn = 'O';  // Likewise, and all after it will be read too.

}  // namespace wire
}  // namespace feedfs
