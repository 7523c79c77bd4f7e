#include "cli/grammar.h"

#include <algorithm>

namespace feedfs {

const Grammar::Word* Grammar::FindFlag(const std::string& flag) const {
  const auto found =
      std::ranges::find_if(flags, [&](const Word& word) { return std::ranges::count(word.names, flag) > 0; });
  return found == flags.end() ? nullptr : &*found;
}

const Grammar* Grammar::FindCommand(const std::string& word) const {
  const auto found = std::ranges::find_if(commands, [&](const Grammar& command) {
    return command.name == word || std::ranges::count(command.aliases, word) > 0;
  });
  return found == commands.end() ? nullptr : &*found;
}

}  // namespace feedfs
