// The command line as plain data, and what is made from it: the man page, completions, and the translation of
// mount(8)'s way of calling.
#pragma once

#include <string>
#include <vector>

namespace feedfs {

struct Grammar {
  struct Word {
    std::vector<std::string> names;  // "-f", "--foreground"; or a positional's "SOURCE".
    std::string value;               // What a flag takes, such as DIR. Empty for a switch.
    std::string help;
    bool required = false;
    bool repeatable = false;
  };

  const Word* FindFlag(const std::string& flag) const;
  const Grammar* FindCommand(const std::string& word) const;

  std::string name;
  std::vector<std::string> aliases;
  std::string help;
  std::string examples;
  std::vector<Word> positionals;
  std::vector<Word> flags;
  std::vector<Grammar> commands;
};

// In roff.
std::string ManualOf(const Grammar& program);
// For the last of `words`, one a line. None means that it is a path.
std::string CompletionsOf(const Grammar& program, const std::vector<std::string>& words);
// Puts "mount" before "SOURCE MOUNTPOINT -o ...", and spells each option that is one of feedfs's as its flag.
std::vector<std::string> WithMountOptionsAsFlags(const Grammar& program, std::vector<std::string> words);

}  // namespace feedfs
