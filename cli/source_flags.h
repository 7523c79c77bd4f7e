// What the flags of a source need between parsing and use.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/commands.h"

namespace feedfs {

// Reads the files that flags name, and connects the sources to the cache and to the reader of tables.
Status PrepareSources(SnapshotArguments& arguments);

// The words of a command line, which may hold secrets: headers, logins and the queries of URLs.
class SecretWords {
 public:
  // Overwrites the secrets in `argv`, which every user of the machine can see, with stars.
  explicit SecretWords(std::span<char*> argv);

  // As they were typed, without the program's name.
  const std::vector<std::string>& words() const { return words_; }
  std::string Hide(std::string message) const;

 private:
  std::vector<std::string> words_;
  std::vector<std::string> starred_;
};

}  // namespace feedfs
