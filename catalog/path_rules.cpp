#include "catalog/path_rules.h"

#include <algorithm>
#include "base/text.h"

namespace feedfs {
namespace {

bool IsJunk(std::string_view name) {
  return name.starts_with("._") || name == "__MACOSX" || name == ".DS_Store" || name == "Thumbs.db" ||
         name == ".ipynb_checkpoints" || name.ends_with("_$folder$");
}

}  // namespace

bool IsSpellable(std::string_view name) {
  return !name.empty() && name != "." && name != ".." && name.size() <= kMaxNameSize && !Has(name, '\0');
}

bool IsSpellablePath(std::string_view path) {
  constexpr size_t kLongestPath = 16 << 10;
  if (path.size() > kLongestPath) return false;
  for (size_t slash = path.find('/'); slash != std::string_view::npos; slash = path.find('/')) {
    if (!IsSpellable(path.substr(0, slash))) return false;
    path.remove_prefix(slash + 1);
  }
  return IsSpellable(path);
}

std::optional<LeftOut> ReasonToLeaveOut(const ListedObject& object, bool keep_junk) {
  std::string_view rest = object.path;
  // A key that ends in a slash marks a folder, and a folder has no bytes to read.
  if ((rest.empty() || rest.ends_with('/')) && object.size > 0) return LeftOut::kUnspellable;
  bool junk = false;
  while (!rest.empty()) {
    const std::string_view name = rest.substr(0, rest.find('/'));
    if (!IsSpellable(name)) return LeftOut::kUnspellable;
    // The Hub's client keeps its records there. The folder is still shown if it has anything else.
    junk = junk || IsJunk(name) || rest.starts_with(".cache/huggingface/") || rest == ".cache/";
    rest.remove_prefix(std::min(rest.size(), name.size() + 1));
  }
  if (junk && !keep_junk) return LeftOut::kJunk;
  if (!object.readable) return LeftOut::kUnreadable;
  return std::nullopt;
}

}  // namespace feedfs
