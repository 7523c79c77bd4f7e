#include "cli/changes_text.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

void PrintChange(const char* word, const ViewChange& change) {
  if (change.files == 0) return;
  fmt::print("  {} {}: {}{}\n", FormatCount(change.files), word,
             Printable(fmt::format("{}", fmt::join(change.examples, ", "))),
             change.files > change.examples.size() ? " and others" : "");
}

}  // namespace

void PrintChanges(const ViewChanges& changes) {
  PrintChange("added", changes.added);
  PrintChange("removed", changes.removed);
  PrintChange("changed", changes.changed);
  PrintChange("with other values", changes.relabelled);
}

}  // namespace feedfs
