// -o, as fstab and mount(8) use it.
#include <algorithm>
#include <array>

#include "base/text.h"
#include "cli/grammar.h"

namespace feedfs {
namespace {

// They are for mount(8) or systemd, or make no difference to a snapshot of plain files.
constexpr auto kIgnoredOptions = std::to_array<std::string_view>(
    {"", "defaults", "auto", "noauto", "nofail", "_netdev", "user", "users", "nouser", "rw", "dev", "suid",
     "relatime", "norelatime", "nodiratime", "strictatime", "comment"});

// At commas, apart from those behind a backslash.
std::vector<std::string> SplitOptions(std::string_view text) {
  std::vector<std::string> options(1);
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ',') {
      options.emplace_back();
    } else {
      options.back() += text.substr(i).starts_with("\\,") ? text[++i] : text[i];
    }
  }
  return options;
}

void AddAsFlags(const Grammar& command, std::string_view text, std::vector<std::string>& words) {
  for (const std::string& option : SplitOptions(text)) {
    const std::string_view name = SplitAt(option, '=').first;
    if (IsIn(name, kIgnoredOptions) || name.starts_with("x-") || name.starts_with("X-")) continue;
    std::string flag = "--" + std::string(name);
    std::ranges::replace(flag, '_', '-');
    if (command.FindFlag(flag) != nullptr) {
      words.push_back(flag + option.substr(name.size()));
    } else {
      words.insert(words.end(), {"-o", option});
    }
  }
}

}  // namespace

std::vector<std::string> WithMountOptionsAsFlags(const Grammar& program, std::vector<std::string> words) {
  if (words.size() == 4 && words[2] == "-o" && program.FindCommand(words[0]) == nullptr)
    words.insert(words.begin(), "mount");
  const Grammar* command = words.empty() ? nullptr : program.FindCommand(words[0]);
  if (command == nullptr || command->FindFlag("--allow-other") == nullptr) return words;
  std::vector<std::string> spelt;
  for (size_t i = 0; i < words.size(); ++i) {
    const bool has_next = i + 1 < words.size();
    if (words[i] == "--") {
      spelt.insert(spelt.end(), words.begin() + static_cast<ptrdiff_t>(i), words.end());
      break;
    }
    if (words[i] == "-o" && has_next) {
      AddAsFlags(*command, words[++i], spelt);
    } else if (words[i].starts_with("-o") && words[i].size() > 2) {
      AddAsFlags(*command, words[i].substr(2), spelt);
    } else {
      const Grammar::Word* flag = command->FindFlag(words[i]);
      spelt.push_back(words[i]);
      if (flag != nullptr && !flag->value.empty() && has_next) spelt.push_back(words[++i]);
    }
  }
  return spelt;
}

}  // namespace feedfs
