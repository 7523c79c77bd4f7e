// Which files of a catalog are archives, or together make one.
#pragma once

#include "catalog/catalog.h"

namespace feedfs {

struct ArchiveFile {
  Entry entry;
  std::string path;
  std::string key;  // As Entry::key, but never empty.
};

struct FoundArchive {
  std::string path;                // That it would have as one file with its proper name.
  std::vector<ArchiveFile> files;  // Its parts, in their order.
};

Result<std::vector<FoundArchive>> FindArchives(const Catalog& catalog, const Entry& top);

}  // namespace feedfs
