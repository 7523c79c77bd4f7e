#include "views/annotations/resolve_names.h"

#include <algorithm>
#include <unordered_map>

#include "tables/file_names.h"
#include "tables/unicode.h"
#include "views/groups/file_roles.h"
#include "views/join/key_match.h"

namespace feedfs {
namespace {

// How many names are looked for in every folder, to learn which folders may have the rest.
constexpr size_t kProbes = 64;

// In lower case, each between spaces.
std::string WordsOf(std::string_view text) {
  std::string words = " ";
  for (std::string_view word; !(word = TakeWord(text)).empty();) words += ToLower(word) + ' ';
  return words;
}

// How likely it is that the names of the file at `own` start from `base`. The weightiest comes first.
struct Fit {
  static Fit Of(std::string_view base, std::string_view own, bool is_for_masks = false) {
    const std::string_view shared = CommonFolder(own, base);
    const std::string_view own_part = PartName::Of(own).part;
    const std::string own_words = WordsOf(own.substr(shared.size()));
    Fit fit{.is_in_no_other_part = !IsInOtherPart(base, own),
            .is_in_its_part = !own_part.empty() && PartName::Of(base).part == own_part,
            .shared_depth = std::ranges::count(shared, '/')};
    bool has_annotations = false;
    for (const std::string_view folder : Split(base.substr(shared.size()), '/')) {
      has_annotations |= IsAnnotationFolder(folder);
      if (folder.empty() || IsGenericFolder(folder)) continue;
      const PartName name = PartName::Of(folder);
      const bool is_its_part =
          !own_part.empty() && name.part == own_part && (name.rest.empty() || IsGenericFolder(name.rest));
      const std::string words = WordsOf(folder);
      fit.likeness += Has(own_words, words) ? std::ranges::count(words, ' ') : is_its_part ? 1 : 0;
    }
    fit.has_right_role = has_annotations == is_for_masks;
    const std::string here(FolderOf(own));
    const std::string above(FolderOf(DirOf(here)));
    const std::array usual = {here, here + "images/", above, above + "images/"};
    fit.nearness = usual.end() - std::ranges::find(usual, base);
    return fit;
  }
  auto operator<=>(const Fit&) const = default;
  // As val.json is beside train.json, seq3.json beside seq1.json, and b/coco.json beside a/coco.json.
  bool IsStrangerBeside(const Fit& other) const {
    return *this < other && (is_in_no_other_part != other.is_in_no_other_part || likeness < other.likeness ||
                             shared_depth < other.shared_depth);
  }

  bool is_in_no_other_part = false;
  bool has_right_role = false;
  int64_t likeness = 0;  // Of its folders to the file's name: seq1/ and seq1.json.
  int64_t nearness = 0;
  bool is_in_its_part = false;
  int64_t shared_depth = 0;
};

// What is left of `path` without as many names as `key` has.
std::string_view BaseOf(std::string_view path, std::string_view key) {
  for (auto slashes = std::ranges::count(key, '/'); slashes > 0; --slashes) path = DirOf(path);
  return FolderOf(path);
}

std::vector<uint64_t> HashNames(const FileSet& files) {
  std::vector<uint64_t> hashes(files.size());
  for (FileId file = 0; file < files.size(); ++file) hashes[file] = HashTo64(NameOf(files.paths[file])) | 1;
  return hashes;
}

// What it says of each file, however that is numbered and indented.
std::unordered_map<FileId, uint64_t> Statements(const AnnotationFile& annotations) {
  const auto hash = [&](AnnotationFile::Span span, std::initializer_list<AnnotationFile::Span> ignored) {
    std::string text(annotations[span]);
    for (const AnnotationFile::Span id : ignored) {
      if (!id.empty()) std::fill_n(text.begin() + (id.begin - span.begin), id.end - id.begin, ' ');
    }
    std::erase_if(text, [](unsigned char c) { return c <= ' '; });
    return HashTo64(text);
  };
  std::unordered_map<FileId, uint64_t> said;
  for (uint32_t row = 0; row < annotations.rows.size(); ++row) {
    if (annotations.NamedBy(row).empty()) continue;
    said[annotations.NamedBy(row).front()] +=
        annotations.format == AnnotationFile::Format::kCoco ? 0 : hash(annotations.rows[row].span, {});
  }
  for (const AnnotationFile::Object& object : annotations.objects) {
    if (object.row != UINT32_MAX && !annotations.NamedBy(object.row).empty())
      said[annotations.NamedBy(object.row).front()] += hash(object.span, {object.id, object.image_id});
  }
  said.erase(kNoFileId);
  return said;
}

}  // namespace

bool IsInOtherPart(std::string_view base, std::string_view own) {
  const size_t shared = CommonFolder(base, own).size();
  return AreInDifferentParts(base.substr(shared), own.substr(shared));
}

class NameResolver::ColumnResolver {
 public:
  ColumnResolver(const NameResolver& resolver, const AnnotationFile& annotations, bool is_for_masks)
      : resolver_(resolver), files_(resolver.files_), own_(annotations.file), is_for_masks_(is_for_masks) {}

  size_t found() const { return named.size() - std::ranges::count(named, kNoFileId); }

  void LookIn(std::string_view folder) {
    base = folder;
    named.clear();
    for (size_t name = 0; name < names.size(); ++name) {
      const std::optional<FileId> file = resolver_.by_path_.Find(base + NormaliseKey(names[name]), own_);
      named.push_back(file && files_.files[*file].is_sample() ? *file : kNoFileId);
    }
  }

  Status LookAnywhere() {
    const size_t step = (names.size() + kProbes - 1) / kProbes;
    Counts counts;
    for (size_t name = 0; name < names.size(); name += step) {
      const std::string key = NormaliseKey(names[name]);
      const HashChains& chains = resolver_.by_name_;
      for (FileId file = chains.First(HashTo64(NameOf(key)) | 1); file != HashChains::kEnd;
           file = chains.Next(file)) {
        const std::string_view folder = BaseOf(files_.paths[file], key);
        if (files_.files[file].is_sample() && files_.paths[file].substr(folder.size()) == key)
          ++counts[folder];
      }
    }
    DropUnlikely(counts);
    std::erase_if(counts, [&](const auto& item) { return 2 * item.second * step <= names.size(); });
    named.assign(names.size(), kNoFileId);
    if (counts.empty()) return MatchAsKeys(false);
    FEEDFS_ASSIGN(const std::string_view chosen, ChooseBase(counts));
    LookIn(chosen);
    return MatchAsKeys(counts.size() > 1 || Fit::Of(base, files_.paths[own_]).nearness > 0);
  }

  // For the names that have no file yet.
  Status MatchAsKeys(bool keeps_base) {
    if (found() == names.size()) return {};
    FEEDFS_ASSIGN(std::vector<Match> matches, MatchesOf(KeyPart::kWhole));
    // Labelling tools put their own folders before the names.
    if (matches.empty() && !keeps_base) {
      FEEDFS_ASSIGN(matches, MatchesOf(KeyPart::kName));
    }
    if (matches.empty()) return {};
    Counts counts;
    std::vector<std::optional<std::string_view>> base_of_name(names.size());
    bool is_ambiguous = false;
    for (const Match& match : matches) {
      const auto earlier = std::exchange(base_of_name[match.name], match.base);
      counts[match.base] += earlier == match.base ? 0 : 1;
      is_ambiguous |= earlier && earlier != match.base;
    }
    if (!keeps_base) {
      named.assign(names.size(), kNoFileId);
      FEEDFS_ASSIGN(base, is_ambiguous || counts.size() == 1 ? ChooseBase(counts) : std::string_view());
      omits_extensions = FoldCase(ExtensionOf(names[matches[0].name])) !=
                         FoldCase(ExtensionOf(files_.paths[matches[0].file]));
    }
    // A stem stands for the sound rather than its transcript.
    const auto rank = [&](FileId file) {
      return std::pair(files_.files[file].input != files_.files[own_].input, KindOfFile(files_.paths[file]));
    };
    for (const auto& [file, name, folder] : matches) {
      if ((folder == base || (!keeps_base && !is_ambiguous)) &&
          (named[name] == kNoFileId || rank(file) < rank(named[name])))
        named[name] = file;
    }
    return {};
  }

  StringList names;
  std::vector<FileId> named;
  std::string base;
  bool omits_extensions = false;
  std::optional<std::string> masks_base;  // Those may have the names of their images.

 private:
  using Counts = std::map<std::string_view, uint64_t>;  // Of the names in each base.
  struct Match {
    FileId file;
    uint32_t name;
    std::string_view base;
  };

  Result<std::vector<Match>> MatchesOf(KeyPart part) const {
    FEEDFS_ASSIGN(const KeyMatches matches, MatchKeys(files_, names, part));
    std::vector<Match> sound;
    std::unordered_map<FileId, std::string> key_of_file;
    for (const auto& [file, name] : matches.pairs) {
      const std::string key = NormaliseKey(names[name]);
      const std::string_view path = files_.paths[file];
      if (!files_.files[file].is_sample()) continue;
      if (part == KeyPart::kName && (key_of_file.try_emplace(file, key).first->second != key ||
                                     AreInDifferentParts(DirOf(key), DirOf(path))))
        return std::vector<Match>();
      const size_t ignored = part == KeyPart::kName ? FolderOf(key).size() : matches.ignored_prefix.size();
      sound.push_back(
          {file, name, BaseOf(path, std::string_view(key).substr(std::min(key.size(), ignored)))});
    }
    return sound;
  }

  // However many of the names they have.
  void DropUnlikely(Counts& counts) const {
    if (counts.size() > 1 && masks_base) counts.erase(*masks_base);
    const auto fit = [&](const auto& item) { return Fit::Of(item.first, files_.paths[own_]); };
    if (std::ranges::any_of(counts, [&](const auto& item) {
          return fit(item).is_in_its_part && fit(item).is_in_no_other_part;
        }))
      std::erase_if(counts, [&](const auto& item) { return !fit(item).is_in_no_other_part; });
  }

  Result<std::string_view> ChooseBase(Counts counts) const {
    DropUnlikely(counts);
    uint64_t most = 0;
    for (const auto& [folder, count] : counts) most = std::max(most, count);
    std::vector<std::pair<std::pair<Fit, uint64_t>, std::string_view>> bases;
    for (const auto& [folder, count] : counts) {
      if (2 * count >= most)
        bases.push_back({{Fit::Of(folder, files_.paths[own_], is_for_masks_), count}, folder});
    }
    std::ranges::stable_sort(bases, std::greater(), [](const auto& item) { return item.first; });
    if (bases.size() == 1 || bases[0].first != bases[1].first) return bases[0].second;
    return InvalidError(
        "it could be about the files of {} or of {}, of which the source should have only one",
        Quoted(bases[0].second), Quoted(bases[1].second));
  }

  const NameResolver& resolver_;
  const FileSet& files_;
  const FileId own_;
  const bool is_for_masks_;
};

NameResolver::NameResolver(const FileSet& files)
    : files_(files), by_path_(files), by_name_(HashNames(files)) {}

Status NameResolver::Resolve(AnnotationFile& annotations) const {
  const std::string_view own = files_.paths[annotations.file];
  std::vector<ColumnResolver> columns;
  while (columns.size() < annotations.columns.size())
    columns.emplace_back(*this, annotations,
                         !columns.empty() && annotations.format == AnnotationFile::Format::kCoco);
  for (size_t name = 0; name < annotations.names.size(); ++name)
    columns[annotations.column_of_name[name]].names.Add(annotations.names[name]);
  if (annotations.is_beside_files) {
    for (ColumnResolver& column : columns) column.LookIn(FolderOf(own));
  }
  const bool is_beside = std::ranges::any_of(columns, &ColumnResolver::found);
  const bool has_masks = annotations.format == AnnotationFile::Format::kCoco && columns.size() > 1;
  for (auto column = columns.rbegin(); column != columns.rend(); ++column) {
    if (!is_beside || column->found() > 0)
      FEEDFS_TRY(is_beside ? column->MatchAsKeys(true) : column->LookAnywhere());
    if (annotations.is_beside_files && AreInDifferentParts(column->base, own))
      std::ranges::fill(column->named, kNoFileId);
    if (has_masks && columns[1].found() > 0) columns[0].masks_base = columns[1].base;
  }
  if (has_masks && columns[0].named == columns[1].named) std::ranges::fill(columns[1].named, kNoFileId);

  std::vector<size_t> next(columns.size());
  for (const uint8_t column : annotations.column_of_name)
    annotations.named.push_back(columns[column].named[next[column]++]);
  // Such as original_file_name.
  std::vector<bool> is_data;
  const auto main = annotations.format == AnnotationFile::Format::kCoco
                        ? columns.begin()
                        : std::ranges::max_element(columns, {}, &ColumnResolver::found);
  for (size_t i = 0; i < columns.size(); ++i) {
    annotations.columns[i].base = columns[i].base;
    annotations.columns[i].omits_extensions = columns[i].omits_extensions;
    is_data.push_back(&columns[i] != &*main &&
                      (2 * columns[i].found() < columns[i].names.size() || main->found() == 0));
  }
  if (IsIn(true, is_data)) annotations.DropColumns(is_data);
  return {};
}

std::map<size_t, Status> FindMisplaced(const FileSet& files, std::span<const AnnotationFile> found) {
  std::map<std::pair<std::string, std::string_view>, std::vector<std::pair<Fit, size_t>>> kinds;
  for (size_t i = 0; i < found.size(); ++i) {
    const std::string_view own = files.paths[found[i].file];
    const std::string_view base = found[i].columns.front().base;
    kinds[{PartName::Of(NameOf(own)).rest, base}].emplace_back(Fit::Of(base, own), i);
  }
  std::map<size_t, Status> misplaced;
  for (const auto& [kind, rivals] : kinds) {
    const auto& [best_fit, best] = *std::ranges::max_element(rivals);
    if (std::ranges::min_element(rivals)->first == best_fit) continue;
    const std::unordered_map<FileId, uint64_t> said = Statements(found[best]);
    const auto differs = [&](const auto& item) {
      return said.contains(item.first) && said.at(item.first) != item.second;
    };
    for (const auto& [fit, i] : rivals) {
      if (fit.IsStrangerBeside(best_fit) && std::ranges::any_of(Statements(found[i]), differs))
        misplaced[i] = InvalidError(
            "the source seems to lack its own files, since those with their names are annotated otherwise by "
            "{}",
            files.Describe(found[best].file));
    }
  }
  return misplaced;
}

}  // namespace feedfs
