// What the shells' scripts in packaging/ offer for a word.

#include "base/mount_table.h"
#include "base/text.h"
#include "cli/grammar.h"
#include "views/store/view_store.h"

namespace feedfs {
namespace {

void AddViewNames(const std::string& prefix, std::vector<std::string>& choices) {
  const Result<ViewStore> store = ViewStore::Locate("");
  if (!store.ok()) return;
  if (const Result<std::vector<std::string>> names = store->Names(); names.ok()) {
    for (const std::string& name : *names) choices.push_back(prefix + name);
  }
}

std::vector<std::string> ChoicesFor(const Grammar& command, size_t given, const std::string& word) {
  std::vector<std::string> choices;
  if (word.starts_with('-')) {
    for (const Grammar::Word& flag : command.flags) choices.push_back(flag.names.back());
    choices.emplace_back("--help");
    return choices;
  }
  for (const Grammar& inner : command.commands) choices.push_back(inner.name);
  if (command.positionals.empty()) return choices;
  const std::string& first = command.positionals.front().names.front();
  if (word.starts_with("view:")) AddViewNames("view://", choices);
  const bool takes_view =
      first == "NAME" ? command.name != "create" : first == "SOURCE" && command.name == "show";
  if (given == 0 && takes_view) AddViewNames("", choices);
  if (given == 0 && first == "MOUNTPOINT") {
    for (const MountEntry& mount : ReadMountTable()) {
      if (mount.is_feedfs()) choices.push_back(mount.point);
    }
  }
  return choices;
}

}  // namespace

std::string CompletionsOf(const Grammar& program, const std::vector<std::string>& words) {
  const Grammar* command = &program;
  size_t given = 0;
  size_t next = 0;
  for (; next + 1 < words.size(); ++next) {
    if (words[next] == "--") return "";
    if (const Grammar* inner = command->FindCommand(words[next])) {
      command = inner;
    } else if (const Grammar::Word* flag = command->FindFlag(words[next])) {
      next += flag->value.empty() ? 0 : 1;
    } else if (!words[next].starts_with('-')) {
      ++given;
    }
  }
  if (next >= words.size()) return "";  // It is a flag's value.
  std::string lines;
  for (const std::string& choice : ChoicesFor(*command, given, words.back())) {
    if (choice.starts_with(words.back()) && Printable(choice) == choice) lines += choice + "\n";
  }
  return lines;
}

}  // namespace feedfs
