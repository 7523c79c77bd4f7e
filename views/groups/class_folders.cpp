#include "views/groups/class_folders.h"

#include <algorithm>
#include <functional>
#include <map>

#include "base/hash.h"
#include "base/path.h"
#include "base/text.h"
#include "tables/file_names.h"
#include "views/groups/file_roles.h"

namespace feedfs {
namespace {

constexpr uint64_t kSeveral = UINT64_MAX;
// Class folders lie near the top. Bounds the recursion.
constexpr ptrdiff_t kDeepest = 32;
// More parts times classes than this are a hierarchy of something else.
constexpr uint64_t kMostCells = 1 << 28;

void Merge(uint64_t& common, uint64_t value) {
  if (value != 0) common = common == 0 || common == value ? value : kSeveral;
}

// A layout writes a slash as _.
bool IsNamedAfter(std::string_view folder, std::string_view label) {
  return std::ranges::equal(folder, label, [](char a, char b) { return a == (b == '/' ? '_' : b); });
}

}  // namespace

ClassFolders::ClassFolders(RowId rows, std::vector<std::string> split, bool has_layout, bool has_labels)
    : split_(std::move(split)),
      has_layout_(has_layout),
      top_may_be_labels_(has_layout || !has_labels),
      folder_of_row_(rows, kNone),
      row_counts_(rows) {}

uint32_t ClassFolders::FolderAt(std::string_view path) {
  if (const auto found = by_path_.find(path); found != by_path_.end()) return found->second;
  if (std::ranges::count(path, '/') > kDeepest) {
    size_t end = 0;
    for (ptrdiff_t depth = 0; depth < kDeepest; ++depth) end = path.find('/', end + 1);
    return FolderAt(path.substr(0, end));
  }
  const uint32_t parent = FolderAt(DirOf(path));
  const auto number = static_cast<uint32_t>(folders_.size());
  folders_.push_back({.path = std::string(path), .parent = parent, .is_array = path.ends_with(".zarr")});
  folders_[parent].children.push_back(number);
  return by_path_[folders_.back().path] = number;
}

void ClassFolders::Note(RowId row, std::string_view path, const Evidence& evidence) {
  if (folders_[latest_].path != DirOf(path)) latest_ = FolderAt(DirOf(path));
  Folder& folder = folders_[folder_of_row_[row] = latest_];
  const std::string_view name = NameOf(path);
  folder.is_array |= name == ".zarray" || name == ".zgroup" || name == "zarr.json";
  row_counts_[row] = evidence.counts;
  if (!evidence.counts) return;
  folder.has_samples = true;
  Merge(folder.sample, evidence.sample);
  if (evidence.label.empty()) return;
  const uint64_t label = HashTo64(evidence.label) | 1;
  if (folder.label == label) return;
  Merge(folder.label, label);
  // As in class_{label}.
  folder.is_label |= has_layout_ && ToLower(NameOf(folder.path)).ends_with(ToLower(evidence.label));
  for (uint32_t at = latest_; at != 0; at = folders_[at].parent)
    folders_[at].is_label |= IsNamedAfter(NameOf(folders_[at].path), evidence.label);
}

void ClassFolders::Analyse() {
  for (size_t number = folders_.size(); number-- > 1;) {
    const Folder& folder = folders_[number];
    Folder& parent = folders_[folder.parent];
    parent.has_samples |= folder.has_samples;
    Merge(parent.sample, folder.sample);
    Merge(parent.label, folder.label);
  }
  Descend({0});
  for (Folder& folder : folders_) {
    if (folder.family != kNone || folder.parent == kNone) continue;
    const Folder& parent = folders_[folder.parent];
    std::tie(folder.family, folder.member, folder.number) =
        std::tie(parent.family, parent.member, parent.number);
  }
}

// `roots` are one folder in each of several parts, or the only one.
void ClassFolders::Descend(const Folders& roots) {
  Folders children;
  for (const uint32_t root : roots) {
    if (folders_[root].is_array) continue;
    std::ranges::copy_if(folders_[root].children, std::back_inserter(children),
                         [&](uint32_t child) { return folders_[child].has_samples; });
  }
  const std::vector<Folders> parts = TakeParts(children);
  for (const Folders& siblings : parts) Descend(siblings);
  if (parts.empty() && AreClasses(children)) return AddFamily(roots, children);
  std::map<std::string_view, Folders> by_name;
  for (const uint32_t child : children) by_name[NameOf(folders_[child].path)].push_back(child);
  for (const auto& [name, namesakes] : by_name) {
    if (!NamesAPiece(name)) Descend(namesakes);
  }
}

std::vector<ClassFolders::Folders> ClassFolders::TakeParts(Folders& children) const {
  std::map<std::string_view, size_t> labels_below;
  bool share_a_label = false;
  for (const uint32_t child : children) {
    for (const uint32_t below : folders_[child].children) {
      if (has_layout_ && folders_[below].is_label && !folders_[child].is_label)
        share_a_label |= ++labels_below[NameOf(folders_[below].path)] > 1;
    }
  }
  const auto name_of = [&](uint32_t child) { return NameOf(folders_[child].path); };
  const auto differ = [&](const Folders& some) {
    return std::ranges::any_of(some, [&](uint32_t child) { return name_of(child) != name_of(some[0]); });
  };
  if (share_a_label && differ(children)) return {std::exchange(children, {})};

  std::map<std::string, Folders> by_rest;
  for (const uint32_t child : children) {
    const PartName name = PartName::Of(name_of(child));
    if (!name.part.empty() &&
        (name.rest.empty() || folders_[folders_[child].parent].children.size() <= kMostSiblingsOfParts))
      by_rest[name.rest].push_back(child);
  }
  std::vector<Folders> parts;
  Folders odd;  // As train_data is beside validation_set.
  for (const auto& [rest, siblings] : by_rest) {
    // Beside bus and truck, train is a class.
    const auto is_flat = [&](uint32_t child) { return folders_[child].children.empty(); };
    if (2 * siblings.size() <= children.size() && std::ranges::all_of(siblings, is_flat)) continue;
    if (differ(siblings)) {
      parts.push_back(siblings);
    } else {
      std::ranges::copy_if(siblings, std::back_inserter(odd), std::not_fn(is_flat));
    }
  }
  if (parts.size() == 1) {
    parts[0].insert(parts[0].end(), odd.begin(), odd.end());
  } else if (std::ranges::any_of(
                 odd, [&](uint32_t child) { return AreInDifferentParts(name_of(child), name_of(odd[0])); })) {
    parts.push_back(odd);
  }
  for (const Folders& siblings : parts)
    std::erase_if(children, [&](uint32_t child) { return IsIn(child, siblings); });
  return parts;
}

bool ClassFolders::AreClasses(const Folders& children) const {
  size_t labels = 0;
  size_t mixed = 0;
  size_t pieces = 0;
  bool several_samples = false;
  bool several_names = false;
  bool has_generic = false;
  bool has_other = false;
  for (const uint32_t child : children) {
    const Folder& folder = folders_[child];
    const std::string_view name = NameOf(folder.path);
    if (folder.is_array) return false;
    labels += folder.is_label ? 1 : 0;
    mixed += folder.label == kSeveral ? 1 : 0;
    pieces += NamesAPiece(name) ? 1 : 0;
    several_samples |= folder.sample == kSeveral || folder.parent != folders_[children[0]].parent;
    several_names |= name != NameOf(folders_[children[0]].path);
    has_generic |= IsGenericFolder(name);
    has_other |= !IsGenericFolder(name) && !IsAnnotationFolder(name);
  }
  if (!several_names) return false;
  if (2 * labels > children.size()) return true;
  constexpr size_t kMostRoles = 8;
  const bool are_roles = has_generic && (!has_other || children.size() <= kMostRoles);
  return several_samples && 2 * mixed <= children.size() && pieces < children.size() && !are_roles;
}

void ClassFolders::AddFamily(Folders roots, const Folders& children) {
  std::map<std::string_view, uint32_t> parts_with;
  for (const uint32_t child : children) ++parts_with[NameOf(folders_[child].path)];
  // A part with classes of its own, as in few-shot learning or test/unknown, is no sibling of the others.
  std::map<uint32_t, std::pair<size_t, size_t>> shared_and_all;
  for (const uint32_t child : children) {
    const Folder& folder = folders_[child];
    auto& [shared, all] = shared_and_all[folder.parent];
    shared += folder.is_label || parts_with[NameOf(folder.path)] > 1 ? 1 : 0;
    ++all;
  }
  const size_t most_shared = std::ranges::max_element(shared_and_all, {}, [](const auto& item) {
                               return item.second.first;
                             })->second.first;
  const bool several = roots.size() > 1;
  std::erase_if(roots, [&](uint32_t root) {
    const auto [shared, all] = shared_and_all[root];
    const bool apart = several && (shared == 0 || (2 * shared < all && shared < most_shared));
    if (apart && all > 0) Descend({root});
    return apart || all == 0;
  });
  if (roots.empty() || cells_ + uint64_t{roots.size()} * parts_with.size() * split_parts() > kMostCells)
    return;

  Family family{.members = roots,
                .first_class = classes_,
                .first_cell = cells_,
                .are_labels = roots[0] == 0 && top_may_be_labels_};
  std::map<uint32_t, uint32_t> members;
  for (const uint32_t root : roots) members.emplace(root, members.size());
  std::map<std::string_view, uint32_t> numbers;
  for (const uint32_t child : children) {
    Folder& folder = folders_[child];
    const auto member = members.find(folder.parent);
    if (member == members.end()) continue;
    const auto [number, is_new] = numbers.try_emplace(NameOf(folder.path), numbers.size());
    if (is_new) family.classes.emplace_back(number->first);
    std::tie(folder.family, folder.member, folder.number) =
        std::tuple(families_.size(), member->second, number->second);
    family.are_labels |= folder.is_label;
  }
  classes_ += family.classes.size();
  cells_ = Cell(family, family.classes.size(), 0, 0);
  families_.push_back(std::move(family));
}

uint32_t ClassFolders::Cell(const Family& family, size_t number, size_t member, size_t split_part) const {
  return family.first_cell + (number * family.members.size() + member) * split_parts() + split_part;
}

uint32_t ClassFolders::CellOf(RowId row, size_t split_part) const {
  if (!row_counts_[row]) return kNone;
  const Folder& folder = folders_[folder_of_row_[row]];
  return folder.family == kNone ? kNone
                                : Cell(families_[folder.family], folder.number, folder.member, split_part);
}

uint32_t ClassFolders::ClassOf(RowId row) const {
  if (folder_of_row_[row] == kNone) return kNone;
  const Folder& folder = folders_[folder_of_row_[row]];
  return folder.family == kNone ? kNone : families_[folder.family].first_class + folder.number;
}

bool ClassFolders::Matters(uint32_t cell, bool keeps_labels) const {
  const Family& family = *std::prev(std::ranges::upper_bound(families_, cell, {}, &Family::first_cell));
  return family.members.size() * split_parts() > 1 || (family.are_labels && keeps_labels);
}

std::vector<ClassFolders::Uneven> ClassFolders::FindUneven(const std::vector<bool>& filled) const {
  std::vector<Uneven> uneven;
  for (const Family& family : families_) {
    // A folder that the recipe leaves out whole is no part of the view. One that --split asks for is.
    std::vector<bool> shown(family.members.size());
    for (uint32_t cell = family.first_cell; cell < Cell(family, family.classes.size(), 0, 0); ++cell) {
      if (filled[cell]) shown[(cell - family.first_cell) / split_parts() % shown.size()] = true;
    }
    for (uint32_t number = 0; number < family.classes.size(); ++number) {
      Uneven one{family.first_class + number, family.classes[number]};
      for (size_t member = 0; member < shown.size(); ++member) {
        const std::string& folder = folders_[family.members[member]].path;
        for (size_t part = 0; shown[member] && part < split_parts(); ++part) {
          (filled[Cell(family, number, member, part)] ? one.present : one.absent)
              .push_back((split_.empty() ? "" : split_[part] + "/") + folder + (folder.empty() ? "" : "/") +
                         one.name);
        }
      }
      if (!one.present.empty() && !one.absent.empty()) uneven.push_back(std::move(one));
    }
  }
  return uneven;
}

std::vector<std::string> ClassFolders::FindEmptied(const std::vector<bool>& filled) const {
  std::vector<std::string> emptied;
  for (const Family& family : families_) {
    const auto any = [&](size_t from, size_t to) {
      return std::find(filled.begin() + Cell(family, from, 0, 0), filled.begin() + Cell(family, to, 0, 0),
                       true) != filled.begin() + Cell(family, to, 0, 0);
    };
    if ((!family.are_labels && family.members.size() == 1) || !any(0, family.classes.size())) continue;
    for (size_t number = 0; number < family.classes.size(); ++number) {
      if (!any(number, number + 1)) emptied.push_back(family.classes[number]);
    }
  }
  return emptied;
}

}  // namespace feedfs
