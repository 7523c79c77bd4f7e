#include "views/groups/default_groups.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "base/hash.h"
#include "base/path.h"
#include "base/text.h"
#include "views/groups/file_roles.h"
#include "views/groups/group_doubts.h"
#include "views/hash_chains.h"

namespace feedfs {
namespace {

constexpr FileId kEnd = HashChains::kEnd;

uint64_t Mix(uint64_t a, uint64_t b) {
  return HashTo64({reinterpret_cast<const char*>(&a), sizeof a}, b) | 1;
}

// Of p01_t1: p01. Empty if it has no suffix.
std::string_view WithoutSuffix(std::string_view name) {
  const size_t mark = name.find_last_of("_-. ");
  return name.substr(0, mark == std::string_view::npos ? 0 : mark);
}

class Linker {
 public:
  Linker(const FileSet& files, const std::vector<bool>& wanted)
      : files_(files), facts_(files.size()), groups_{std::vector<FileId>(files.size())} {
    std::iota(groups_.lead.begin(), groups_.lead.end(), 0);
    for (FileId file = 0; file < files.size(); ++file) {
      if (wanted[file]) wanted_.push_back(file);
    }
  }

  DefaultGroups Run() {
    if (wanted_.empty()) return std::move(groups_);
    Describe();
    LinkByExtensions();
    if (has_roles_) LinkByRoles();
    FindMainKind();
    if (has_roles_) LinkOrphans();
    LinkDerivedNames();
    for (const FileId file : wanted_) groups_.lead[file] = Lead(file);
    std::erase_if(wanted_, [&](FileId file) {
      return Lead(file) != file || (!files_.groups.empty() && files_.groups[file] != 0);
    });
    if (groups_.doubt.empty()) groups_.doubt = DoubtTwinFolders(files_, wanted_);
    return std::move(groups_);
  }

 private:
  struct Folder {
    std::string_view path;
    Roles roles;
    bool is_generic = false;  // It, or one above it.
  };

  struct Facts {
    Roles name;
    uint32_t folder = 0;
    uint16_t base_size = 0;  // Of its name without its formats.
    FileKind kind = 0;
    uint8_t annotations = 0;  // In its whole path.
    bool paired = false;      // With a file of another role.
  };

  // What became of the files of one kind and role that looked for a partner.
  struct Search {
    uint64_t files = 0;
    std::vector<std::pair<FileId, FileId>> links;
    uint64_t found = 0;
    uint64_t ambiguous = 0;
    FileId lonely = kEnd;
    std::pair<FileId, FileId> torn{kEnd, kEnd};
  };

  std::string_view Base(FileId file) const {
    const size_t folder = FolderOf(file).path.size();
    return files_.paths[file].substr(folder == 0 ? 0 : folder + 1, facts_[file].base_size);
  }
  const Folder& FolderOf(FileId file) const { return folders_[facts_[file].folder]; }
  uint64_t Place(FileId file, uint64_t name) const { return Mix(FolderOf(file).roles.rest, name); }
  bool IsAnnotation(FileId file) const { return facts_[file].annotations > fewest_annotations_; }
  bool IsMain(FileId file) const { return !IsAnnotation(file) && facts_[file].kind == groups_.main_kind; }

  template <typename Hash>
  std::vector<uint64_t> HashEach(const Hash& hash) const {
    std::vector<uint64_t> hashes(files_.size());
    for (const FileId file : wanted_) hashes[file] = hash(file);
    return hashes;
  }

  FileId Lead(FileId file) {
    std::vector<FileId>& lead = groups_.lead;
    while (lead[file] != file) file = lead[file] = lead[lead[file]];
    return file;
  }

  void Link(FileId a, FileId b) {
    const auto rank = [&](FileId file) {
      return std::tuple(facts_[file].annotations, facts_[file].kind, !FolderOf(file).is_generic,
                        WithoutExtension(NameOf(files_.paths[file])).size(), file);
    };
    a = Lead(a);
    b = Lead(b);
    if (rank(b) < rank(a)) std::swap(a, b);
    groups_.lead[b] = a;
  }

  void Describe() {
    std::unordered_map<std::string_view, uint32_t> numbers;
    uint32_t latest = 0;
    for (const FileId file : wanted_) {
      const std::string_view path = DirOf(files_.paths[file]);
      if (folders_.empty() || folders_[latest].path != path) {
        latest = numbers.try_emplace(path, folders_.size()).first->second;
        if (latest == folders_.size()) folders_.push_back({path});
      }
      facts_[file].folder = latest;
    }
    groups_.masks_are_class = std::ranges::any_of(folders_, NegatesMask, &Folder::path);
    for (Folder& folder : folders_) {
      folder.roles = Roles::Of(folder.path, groups_.masks_are_class);
      folder.is_generic = std::ranges::any_of(Split(folder.path, '/'), IsGenericFolder);
    }
    for (const FileId file : wanted_) {
      Facts& facts = facts_[file];
      facts.base_size = NameOf(WithoutFormats(files_.paths[file])).size();
      facts.kind = KindOfFile(files_.paths[file]);
      facts.name = Roles::Of(Base(file), groups_.masks_are_class);
      facts.name.side += FolderOf(file).roles.side;
      facts.annotations = facts.name.annotations + FolderOf(file).roles.annotations;
      const FileId first = wanted_.front();
      has_roles_ |= facts.annotations > 0 || facts.name.side != 0 || facts.kind != facts_[first].kind ||
                    FolderOf(file).is_generic != FolderOf(first).is_generic;
    }
  }

  void LinkByExtensions() {
    const auto firsts_by = [&](const auto& name_of) {
      const std::vector<uint64_t> hashes =
          HashEach([&](FileId file) { return Mix(HashTo64(name_of(file)), facts_[file].folder); });
      const HashChains chains(hashes);
      std::vector<FileId> firsts = chains.FirstOfEach(hashes);
      for (const FileId file : wanted_) {
        while (hashes[firsts[file]] != hashes[file]) firsts[file] = chains.Next(firsts[file]);
      }
      return firsts;
    };
    const std::vector<FileId> namesakes = firsts_by([&](FileId file) { return Base(file); });
    for (const FileId file : wanted_) {
      if (namesakes[file] != file) Link(file, namesakes[file]);
    }

    // Of 1.seg.png, and not of cat.1.jpg.
    const auto infix_of = [&](FileId file) {
      const std::string_view base = Base(file);
      size_t dot = base.find('.', 1);
      while (dot < base.size() - 1 && std::isalpha(static_cast<unsigned char>(base[dot + 1])) == 0)
        dot = base.find('.', dot + 1);
      return dot < base.size() - 1 ? base.substr(dot) : std::string_view();
    };
    std::unordered_map<std::string_view, uint64_t> uses;
    for (const FileId file : wanted_) {
      if (const std::string_view infix = infix_of(file); !infix.empty() && namesakes[file] == file)
        ++uses[infix];
    }
    // An extension is one that recurs.
    std::erase_if(uses, [](const auto& item) { return item.second < 2; });
    if (uses.empty()) return;
    const auto key_of = [&](FileId file) {
      const std::string_view infix = infix_of(file);
      return Base(file).substr(0, Base(file).size() - (uses.contains(infix) ? infix.size() : 0));
    };
    const std::vector<FileId> firsts = firsts_by(key_of);
    std::vector<uint32_t> sizes(files_.size());
    std::vector<bool> is_key(files_.size());
    for (const FileId file : wanted_) {
      ++sizes[firsts[file]];
      if (key_of(file) == Base(file) || HasDigit(key_of(file))) is_key[firsts[file]] = true;
    }
    for (const FileId file : wanted_) {
      if (is_key[firsts[file]] && sizes[firsts[file]] <= kMostFilesOfSample) Link(file, firsts[file]);
    }
  }

  void LinkByRoles() {
    const std::vector<uint64_t> hashes =
        HashEach([&](FileId file) { return Place(file, facts_[file].name.rest); });
    const HashChains places(hashes);
    const std::vector<FileId> firsts = places.FirstOfEach(hashes);
    std::vector<std::pair<FileId, FileId>> sides;
    for (const FileId first : wanted_) {
      if (firsts[first] != first) continue;
      const Facts& own = facts_[first];
      bool one_sample = false;
      for (FileId file = places.Next(first); file != kEnd; file = places.Next(file)) {
        const Facts& other = facts_[file];
        if (hashes[file] != hashes[first]) continue;
        one_sample |=
            other.annotations != own.annotations || (other.kind != own.kind && other.folder != own.folder);
        if (other.name.side != own.name.side) sides.emplace_back(first, file);
      }
      for (FileId file = first; one_sample && file != kEnd; file = places.Next(file)) {
        if (hashes[file] != hashes[first]) continue;
        Link(first, file);
        facts_[file].paired = true;
      }
    }
    std::erase_if(sides, [&](const auto& pair) { return Lead(pair.first) == Lead(pair.second); });
    // Beside many others, they are classes: low, medium and high.
    const auto leads =
        static_cast<size_t>(std::ranges::count_if(wanted_, [&](FileId file) { return Lead(file) == file; }));
    if (sides.size() < 2 || 5 * sides.size() < 2 * leads) return;
    Doubt(sides.front().first, sides.front().second);
    for (const auto& [a, b] : sides) Link(a, b);
  }

  // Annotations may be as many as what they describe, and then the lower kind wins.
  void FindMainKind() {
    std::map<FileKind, uint64_t> samples;
    for (const FileId file : wanted_) samples[facts_[file].kind] += Lead(file) == file ? 1 : 0;
    const uint64_t most =
        std::ranges::max_element(samples, {}, [](const auto& item) { return item.second; })->second;
    groups_.main_kind =
        std::ranges::find_if(samples, [&](const auto& item) { return 3 * item.second >= most; })->first;
    for (const FileId file : wanted_) {
      if (facts_[file].kind == groups_.main_kind)
        fewest_annotations_ = std::min(fewest_annotations_, facts_[file].annotations);
    }
  }

  // The main files that `file` could belong to, by the first way of looking that finds any.
  struct Indexes {
    HashChains by_place;
    HashChains by_start;  // Their names without a suffix.
    HashChains by_folder;
    HashChains by_name;
  };
  std::vector<FileId> Partners(FileId file, const Indexes& main, bool& must_be_one) {
    const Facts& facts = facts_[file];
    std::vector<FileId> found;
    const auto look = [&](const HashChains& index, uint64_t hash, size_t most) {
      for (FileId other = index.First(hash); other != kEnd && found.size() <= most;
           other = index.Next(other)) {
        if (other != file) found.push_back(other);
      }
      if (found.size() > most) found.clear();
      return !found.empty();
    };
    must_be_one = false;
    if (!IsMain(file)) {
      const uint64_t start = Roles::Of(WithoutSuffix(Base(file)), groups_.masks_are_class).rest;
      for (const uint64_t name : {facts.name.before_annotation, start}) {
        if (name != 0 && look(main.by_place, Place(file, name), kMostFilesOfSample)) return found;
      }
    }
    if (IsAnnotation(file) && facts.name.rest == 0) {
      if (facts.kind == groups_.main_kind) look(main.by_folder, Mix(facts.folder, 0), kMostFilesOfSample);
      return found;
    }
    if ((IsAnnotation(file) || (!IsMain(file) && HasDigit(Base(file)))) &&
        look(main.by_start, Place(file, facts.name.rest), kMostFilesOfSample))
      return found;

    must_be_one = true;
    const std::string_view folder = NameOf(FolderOf(file).path);
    if (facts.name.rest == 0 ||
        look(main.by_name, Mix(facts.name.rest, HashTo64(folder)), kMostFilesOfSample))
      return found;
    for (FileId other = main.by_name.First(Mix(facts.name.rest, 0));
         other != kEnd && found.size() < kMostFilesOfSample; other = main.by_name.Next(other))
      found.push_back(other - files_.size());
    return found;
  }

  void LinkOrphans() {
    // What lies beside a folder called images is no class either.
    const bool has_generic =
        std::ranges::any_of(wanted_, [&](FileId file) { return IsMain(file) && FolderOf(file).is_generic; });
    const auto is_partner = [&](FileId file) {
      return IsMain(file) && (!has_generic || FolderOf(file).is_generic);
    };
    std::vector<FileId> orphans;
    std::ranges::copy_if(wanted_, std::back_inserter(orphans), [&](FileId file) {
      return Lead(file) == file && !is_partner(file) && (!facts_[file].paired || IsAnnotation(file));
    });
    if (orphans.size() < 2) return;
    const auto of_partners = [&](const auto& hash) {
      return HashEach([&](FileId file) { return is_partner(file) ? hash(file) : 0; });
    };
    // Each file comes twice: with its folder's name, and then without.
    std::vector<uint64_t> names = of_partners(
        [&](FileId file) { return Mix(facts_[file].name.rest, HashTo64(NameOf(FolderOf(file).path))); });
    std::ranges::copy(of_partners([&](FileId file) { return Mix(facts_[file].name.rest, 0); }),
                      std::back_inserter(names));
    const Indexes main{
        HashChains(of_partners([&](FileId file) { return Place(file, facts_[file].name.rest); })),
        HashChains(of_partners([&](FileId file) {
          return Place(file, Roles::Of(WithoutSuffix(Base(file)), groups_.masks_are_class).rest);
        })),
        HashChains(of_partners([&](FileId file) { return Mix(facts_[file].folder, 0); })), HashChains(names)};

    // By kind, whether they are annotations, and whether they might be a class instead.
    std::map<std::tuple<FileKind, bool, bool>, Search> searches;
    for (const FileId file : orphans) {
      bool must_be_one = false;
      std::vector<FileId> partners = Partners(file, main, must_be_one);
      std::erase_if(partners, [&](FileId other) {
        return other >= files_.size() || AreInDifferentParts(file, other) ||
               (IsMain(file) &&
                PartName::Of(FolderOf(file).path).part != PartName::Of(FolderOf(other).path).part);
      });
      const bool in_plain_words = FolderOf(file).roles.plain == facts_[file].annotations && !has_generic;
      const bool may_be_class =
          facts_[file].kind == groups_.main_kind && (!IsAnnotation(file) || (must_be_one && in_plain_words));
      Search& search = searches[{facts_[file].kind, IsAnnotation(file), may_be_class}];
      ++search.files;
      if (partners.empty()) {
        search.lonely = file;
      } else if (must_be_one && std::ranges::any_of(partners, [&](FileId other) {
                   return Lead(other) != Lead(partners[0]);
                 })) {
        ++search.ambiguous;
        search.torn = {partners[0], file};
      } else {
        ++search.found;
        for (const FileId other : partners) search.links.emplace_back(file, other);
      }
    }
    const auto partners = static_cast<uint64_t>(std::ranges::count_if(wanted_, is_partner));
    for (const auto& [role, search] : searches) {
      const auto [kind, are_annotations, may_be_class] = role;
      const uint64_t matched = search.found + search.ambiguous;
      if (matched >= 2 && 2 * matched >= std::min(search.files, partners)) {
        if (search.ambiguous > 0) Doubt(search.torn.first, search.torn.second);
        if (may_be_class && !search.links.empty()) Doubt(search.links[0].second, search.links[0].first);
        for (size_t i = 0; !may_be_class && i < search.links.size(); ++i)
          Link(search.links[i].first, search.links[i].second);
      } else if (are_annotations && has_generic && search.files > 2 && 2 * search.files >= partners &&
                 search.lonely != kEnd) {
        groups_.doubt = DoubtAnnotation(files_, search.lonely);
      }
    }
  }

  // As 7_m.png is of 7.png, whatever its suffix means.
  void LinkDerivedNames() {
    constexpr size_t kMostWords = 3;
    std::optional<HashChains> by_name;
    std::unordered_map<std::string, std::vector<std::pair<FileId, FileId>>> by_suffix;
    uint64_t leads = 0;
    for (const FileId file : wanted_) {
      if (Lead(file) != file) continue;
      ++leads;
      const std::string_view base = Base(file);
      std::string_view start = base;
      for (size_t words = 0; words < kMostWords && HasDigit(start = WithoutLastWord(start)); ++words) {
        std::string suffix = LettersOf(base.substr(start.size()));
        // Not as in the hexadecimal 1a. Scaled pictures end in x2.
        const bool is_apart = std::isalnum(static_cast<unsigned char>(base[start.size()])) == 0;
        if (suffix.empty() || (!is_apart && (suffix != "x" || !HasDigit(base.substr(start.size())))))
          continue;
        if (!by_name) by_name.emplace(HashEach([&](FileId each) { return facts_[each].name.rest; }));
        const FileId origin = OriginOf(file, Roles::Of(start, groups_.masks_are_class).rest, *by_name);
        if (origin == kEnd) continue;
        by_suffix[std::move(suffix)].emplace_back(file, origin);
        break;
      }
    }
    std::vector<std::pair<FileId, FileId>> links;
    for (const auto& [suffix, some] : by_suffix) {
      if (some.size() > 2) links.insert(links.end(), some.begin(), some.end());
    }
    std::ranges::sort(links);
    for (size_t i = 0; i < links.size() && 10 * links.size() >= leads; ++i) {
      const auto [file, origin] = links[i];
      if (facts_[file].folder == facts_[origin].folder || !IsMain(file) || !IsMain(origin)) {
        Link(file, origin);
      } else if (groups_.doubt.empty()) {
        Doubt(origin, file);
      }
    }
  }

  // The file called `name` in the folder of `file`, or else the only sample so called; or kEnd.
  FileId OriginOf(FileId file, uint64_t name, const HashChains& by_name) {
    FileId origin = kEnd;
    bool several = false;
    size_t seen = 0;
    for (FileId other = by_name.First(name); other != kEnd; other = by_name.Next(other)) {
      if (++seen > kMostFilesOfSample) return kEnd;
      if (facts_[other].name.rest != name || facts_[other].name.rest == facts_[file].name.rest ||
          Lead(other) == file || AreInDifferentParts(file, other))
        continue;
      if (facts_[other].folder == facts_[file].folder) return other;
      several |= origin != kEnd && Lead(origin) != Lead(other);
      origin = other;
    }
    return several ? kEnd : origin;
  }

  bool AreInDifferentParts(FileId a, FileId b) const {
    return feedfs::AreInDifferentParts(FolderOf(a).path, FolderOf(b).path);
  }

  void Doubt(FileId a, FileId b) { groups_.doubt = DoubtPair(files_, a, b); }

  const FileSet& files_;
  std::vector<FileId> wanted_;
  std::vector<Folder> folders_;
  std::vector<Facts> facts_;                // By file.
  bool has_roles_ = false;                  // Whether the files differ in anything that a role could show in.
  uint8_t fewest_annotations_ = UINT8_MAX;  // Of a file of the main kind: a whole dataset may lie in seg/.
  DefaultGroups groups_;
};

}  // namespace

DefaultGroups DefaultGroups::Of(const FileSet& files, const std::vector<bool>& wanted) {
  return Linker(files, wanted).Run();
}

}  // namespace feedfs
