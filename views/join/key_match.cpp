#include "views/join/key_match.h"

#include <re2/re2.h>

#include <algorithm>

#include "backends/net/url.h"
#include "base/hash.h"
#include "base/text.h"
#include "tables/file_names.h"
#include "tables/unicode.h"
#include "views/hash_chains.h"

namespace feedfs {
namespace {

constexpr size_t kProbesAtOnce = 4096;

// Merits of a pair, the greatest last.
enum Merit : uint8_t { kWholePath = 1, kWithExtension = 2, kSameCase = 4 };

struct Candidate {
  KeyMatches::Pair pair;
  uint8_t merit;
};

uint64_t DepthBit(size_t slashes) { return uint64_t{1} << std::min<size_t>(slashes, 63); }

std::string_view FolderOfAll(const StringList& keys) {
  std::optional<std::string_view> common;
  for (size_t row = 0; row < keys.size(); ++row) {
    if (!keys[row].empty()) common = CommonFolder(common.value_or(keys[row]), keys[row]);
  }
  return common.value_or("");
}

// One attempt, with the first `cut` bytes of every key ignored.
class Matcher {
 public:
  Matcher(const FileSet& files, const StringList& keys, size_t cut, bool only_whole_paths)
      : files_(files), keys_(keys), cut_(cut), only_whole_paths_(only_whole_paths), index_(HashKeys()) {}

  Result<KeyMatches> Run() {
    std::vector<std::string> contexts;
    for (const Input& input : files_.inputs)
      contexts.push_back(NormaliseKey(input.top.is_folder ? input.name : DirOf(input.name)) + "/");
    candidates_.reserve(files_.size());
    std::string located;
    for (FileId file = 0; file < files_.size(); ++file) {
      const uint32_t input = files_.files[file].input;
      const std::string_view path = files_.paths[file];
      const std::string_view inner = path.substr(files_.inputs[input].folder.size());
      TryEndings(file, path, 0, inner.size());
      if (depths_ > 1)
        TryEndings(file, located.assign(contexts[input]).append(inner), inner.size(), inner.size());
      if (probes_.size() >= kProbesAtOnce || file + 1 == files_.size()) RunProbes();
      FEEDFS_TRY(CheckRows(candidates_.size(), 0));
    }
    return KeepBest();
  }

 private:
  std::string_view Key(uint32_t row) const { return keys_[row].substr(std::min(cut_, keys_[row].size())); }

  std::vector<uint64_t> HashKeys() {
    std::vector<uint64_t> hashes(keys_.size());
    for (uint32_t row = 0; row < keys_.size(); ++row) {
      if (!Key(row).empty()) hashes[row] = HashOfAnyCase(Key(row));
      depths_ |= DepthBit(std::ranges::count(Key(row), '/'));
    }
    return hashes;
  }

  void TryEndings(FileId file, std::string_view path, size_t longer_than, size_t whole_size) {
    size_t slashes = 0;
    for (size_t begin = path.size(); begin-- > 0;) {
      if (begin > 0 && path[begin - 1] != '/') continue;
      const std::string_view ending = path.substr(begin);
      const bool whole = ending.size() >= whole_size;
      if ((depths_ & DepthBit(slashes++)) == 0 || ending.size() <= longer_than ||
          (only_whole_paths_ && !whole))
        continue;
      // In a table of bare names, a file at the top is no better a partner than one in a folder.
      const uint8_t merit = whole && depths_ > 1 ? kWholePath : 0;
      Try(file, ending, merit | kWithExtension);
      if (const std::string_view stem = WithoutExtension(ending); stem != ending) Try(file, stem, merit);
      if (const std::string_view bare = WithoutFormats(ending); bare != WithoutExtension(ending))
        Try(file, bare, merit);
    }
  }

  void Try(FileId file, std::string_view ending, uint8_t merit) {
    probes_.push_back({{file, 0}, merit});
    endings_.Add(ending);
  }

  // Together, so that they wait for memory at the same time.
  void RunProbes() {
    std::vector<uint64_t> hashes(probes_.size());
    for (size_t i = 0; i < probes_.size(); ++i) hashes[i] = HashOfAnyCase(endings_[i]);
    const std::vector<uint32_t> firsts = index_.FirstOfEach(hashes);
    for (size_t i = 0; i < probes_.size() && CheckRows(candidates_.size(), 0).ok(); ++i) {
      if (keys_.size() > 0) {
        keys_.LookAhead(i, firsts.size(),
                        [&](size_t ahead) { return firsts[ahead] == HashChains::kEnd ? 0 : firsts[ahead]; });
      }
      for (uint32_t row = firsts[i]; row != HashChains::kEnd; row = index_.Next(row)) {
        const bool same = Key(row) == endings_[i];
        if (!same && FoldCase(Key(row)) != FoldCase(endings_[i])) continue;
        candidates_.push_back(
            {{probes_[i].pair.file, row}, static_cast<uint8_t>(probes_[i].merit | (same ? kSameCase : 0))});
      }
    }
    probes_.clear();
    endings_ = {};
  }

  // The part of the file's path that the key matched.
  std::string_view Ending(const Candidate& candidate) const {
    std::string_view path = files_.paths[candidate.pair.file];
    if ((candidate.merit & kWithExtension) == 0) path = WithoutFormats(path);
    return !Has(Key(candidate.pair.row), '/') ? NameOf(path) : path;
  }

  Result<KeyMatches> KeepBest() {
    std::vector<uint8_t> best(keys_.size());
    std::vector<bool> has_same_case(files_.size());
    for (const auto& [pair, merit] : candidates_) {
      best[pair.row] = std::max(best[pair.row], merit);
      if (merit >= kSameCase) has_same_case[pair.file] = true;
    }
    KeyMatches matches;
    matches.pairs.reserve(candidates_.size());
    std::vector<const Candidate*> first_in_other_case;  // By row.
    uint8_t merits = 0;
    for (const Candidate& candidate : candidates_) {
      const auto& [pair, merit] = candidate;
      if (merit < best[pair.row] || (merit < kSameCase && has_same_case[pair.file])) continue;
      if (merit < kSameCase) {
        first_in_other_case.resize(keys_.size());
        const Candidate*& first = first_in_other_case[pair.row];
        if (first == nullptr) first = &candidate;
        if (Ending(candidate) != Ending(*first)) {
          return InvalidError("the key {} could be {} or {}; spell it in the file's letter case",
                              Quoted(keys_[pair.row]), files_.Describe(first->pair.file),
                              files_.Describe(pair.file));
        }
      }
      matches.in_other_case += merit < kSameCase ? 1 : 0;
      matches.pairs.push_back(pair);
      merits |= merit;
    }
    if (!std::ranges::is_sorted(matches.pairs)) std::ranges::sort(matches.pairs);
    matches.pairs.erase(std::ranges::unique(matches.pairs).begin(), matches.pairs.end());
    matches.by = depths_ > 1 ? "path" : (merits & kWithExtension) != 0 ? "name" : "stem";
    return matches;
  }

  const FileSet& files_;
  const StringList& keys_;
  const size_t cut_;
  const bool only_whole_paths_;
  uint64_t depths_ = 0;  // A bit for each number of slashes that some key has.
  const HashChains index_;
  std::vector<Candidate> probes_;  // With no row yet.
  StringList endings_;             // Of the probes.
  std::vector<Candidate> candidates_;
};

// Of the last folder in `path` that is named as a part, or "".
std::string_view PartIn(std::string_view path) {
  for (; !path.empty(); path = DirOf(path)) {
    if (const PartName name = PartName::Of(NameOf(path)); !name.part.empty()) return name.part;
  }
  return "";
}

// /data/train/1.jpg is not val/1.jpg, though all that is left of the key matches it.
Status CheckSamePart(const FileSet& files, const KeyMatches& matches) {
  const std::string_view theirs = PartName::Of(NameOf(DirOf(matches.ignored_prefix))).part;
  for (size_t i = 0; i < matches.pairs.size() && !theirs.empty(); ++i) {
    const FileId file = matches.pairs[i].file;
    const std::string path = fmt::format(
        "{}/{}", NameOf(NormaliseKey(files.inputs[files.files[file].input].name)), DirOf(files.paths[file]));
    if (const std::string_view ours = PartIn(path); ours.empty() || ours == theirs) continue;
    return InvalidError(
        "its keys name files in {}, but match {}, which is in another part; if those "
        "are the same files, ignore the keys' folders with --on 'name(COLUMN)'",
        Quoted(matches.ignored_prefix), Quoted(path));
  }
  return {};
}

}  // namespace

std::string NormaliseKey(std::string_view key) {
  const bool is_url = key.starts_with(kFileUrl);
  if (is_url) key.remove_prefix(kFileUrl.size());
  std::string plain;
  while (!key.empty()) {
    const std::string_view part =
        key.substr(0, std::ranges::find_if(key, [](char c) { return c == '/' || c == '\\'; }) - key.begin());
    if (!part.empty() && part != ".") plain.append(plain.empty() ? "" : "/").append(part);
    key.remove_prefix(std::min(key.size(), part.size() + 1));
  }
  return is_url ? DecodePath(plain) : plain;
}

std::string CsvKeyOf(std::string_view path) {
  static const RE2 awkward(R"((^|[;|])\s*[-=+@]|\\|^file:)");
  if (Printable(path) != path || TrimCell(path) != path ||
      RE2::PartialMatch({path.data(), path.size()}, awkward))
    return std::string(kFileUrl) + EncodePath(path);
  if (!HasAnyOf(path, ",;|\"")) return std::string(path);
  return QuoteCell(path);
}

uint64_t HashOfAnyCase(std::string_view text) {
  const bool folded =
      std::ranges::none_of(text, [](unsigned char c) { return c >= 0x80 || (c >= 'A' && c <= 'Z'); });
  return std::max<uint64_t>(1, folded ? HashTo64(text) : HashTo64(FoldCase(text)));
}

Result<KeyMatches> MatchKeys(const FileSet& files, const StringList& keys, KeyPart part) {
  StringList plain;
  plain.Reserve(keys.size(), keys.bytes());
  bool absolute = false;
  for (size_t row = 0; row < keys.size(); ++row) {
    const std::string key = NormaliseKey(keys[row]);
    plain.Add(part == KeyPart::kStem ? WithoutExtension(key) : part == KeyPart::kName ? NameOf(key) : key);
    absolute |= keys[row].starts_with('/') || keys[row].starts_with('\\') ||
                keys[row].starts_with("file:/") || TopFolderOf(key).ends_with(':');
  }
  const std::string_view common = FolderOfAll(plain);
  for (size_t cut = 0;; cut = common.find('/', cut) + 1) {
    // What is left of train/1.jpg must not match val/1.jpg.
    FEEDFS_ASSIGN(KeyMatches matches, Matcher(files, plain, cut, cut > 0 && !absolute).Run());
    matches.ignored_prefix = common.substr(0, cut);
    FEEDFS_TRY(CheckSamePart(files, matches));
    if (!matches.pairs.empty() || cut == common.size()) return matches;
  }
}

}  // namespace feedfs
