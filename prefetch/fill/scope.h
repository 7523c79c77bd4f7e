// A set of files that is filled as a whole.
#pragma once

#include "catalog/entry.h"

namespace feedfs {

struct Scope {
  Entry top;             // One file, or a folder.
  bool shallow = false;  // Only the files directly inside the folder.

  bool Covers(const Entry& file) const {
    return top.Contains(file.id) && (!shallow || file.parent == top.id);
  }
  bool Covers(const Scope& other) const {
    if (!other.top.is_folder) return Covers(other.top);
    return shallow ? other.shallow && other.top.id == top.id : top.Contains(other.top.id);
  }
};

}  // namespace feedfs
