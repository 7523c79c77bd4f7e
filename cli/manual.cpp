// The man page. It says what --help says, so the two cannot differ.
#include <fmt/format.h>

#include "base/text.h"
#include "cli/grammar.h"

namespace feedfs {
namespace {

constexpr std::string_view kManualsHead = R"(.TH FEEDFS 1 "" "feedfs )" FEEDFS_VERSION R"(" "User Commands"
.nh
.ad l
.SH NAME
feedfs \- show remote datasets as local directories, fast enough to train from
.SH SYNOPSIS
.B feedfs
.I COMMAND
.RI [ ARGUMENT ...]
.SH DESCRIPTION
feedfs mounts a snapshot of a dataset, or a filtered view of one, as a read-only directory.
It caches what is read, and fetches files before a loader opens them.
Results go to standard output, and progress and notices to standard error.
Defaults stand in brackets.
.SH COMMANDS
)";

constexpr std::string_view kManualsTail = R"(.SH EXIT STATUS
0 on success, 1 on failure, and 2 for a wrong command line.
Once its job has started,
.B feedfs run
exits as that does.
.SH SEE ALSO
.BR fusermount3 (1),
.BR mount.fuse3 (8),
and the whole manual in
.I share/doc/feedfs
below the prefix that feedfs is installed in.
)";

std::string Roff(std::string_view text) {
  std::string out = "\\&";
  for (const char c : text)
    out += c == '\\' ? "\\e" : c == '-' ? "\\-" : c == '\'' ? "\\(aq" : c == '~' ? "\\(ti" : std::string{c};
  return out;
}

void AddItem(const Grammar::Word& word, std::string& page) {
  std::string names;
  for (const std::string& name : word.names) names += (names.empty() ? "" : ", ") + name;
  page += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", Roff(names), Roff(word.value), Roff(word.help));
}

// What `mount` takes too is told only there.
void AddSection(const Grammar& command, const std::string& words, const Grammar& mount, std::string& page) {
  for (const Grammar& inner : command.commands) AddSection(inner, words + " " + inner.name, mount, page);
  if (!command.commands.empty()) return;
  std::string usage = words;
  for (const Grammar::Word& word : command.positionals) {
    const std::string name = word.names.front() + (word.repeatable ? "..." : "");
    usage += word.required ? " " + name : " [" + name + "]";
  }
  page += fmt::format(".SS {}\n{}.\n", Roff(usage), Roff(command.help));
  for (const Grammar::Word& word : command.positionals) AddItem(word, page);
  std::string shared;
  for (const Grammar::Word& flag : command.flags) {
    const Grammar::Word* same = &command == &mount ? nullptr : mount.FindFlag(flag.names.back());
    if (same != nullptr && same->help == flag.help) {
      shared += " " + flag.names.back();
    } else {
      AddItem(flag, page);
    }
  }
  if (!shared.empty()) page += ".PP\nAs for mount:" + Roff(shared) + "\n";
  page += ".PP\n.EX\n";
  for (const std::string_view line : Split(command.examples, '\n')) page += Roff(line) + "\n";
  page += ".EE\n";
}

}  // namespace

std::string ManualOf(const Grammar& program) {
  std::string page(kManualsHead);
  AddSection(program, program.name, *program.FindCommand("mount"), page);
  return page.append(kManualsTail);
}

}  // namespace feedfs
