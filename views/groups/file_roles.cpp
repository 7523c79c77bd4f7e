#include "views/groups/file_roles.h"

#include <unordered_map>

#include "base/hash.h"
#include "base/text.h"
#include "tables/file_names.h"

namespace feedfs {
namespace {

enum class Role {
  kName,  // Of the sample: no role.
  kGeneric,
  kMedium,  // As kGeneric, but it may be a class too: photos beside drawings.
  kAnnotation,
  kPlainAnnotation,  // An everyday word, which may be a class too.
  kSide,
  kQualifier,  // It counts as part of a role's name if it follows one, as in SegmentationClass.
};

Role RoleOfWord(std::string_view word) {
  static const auto roles = [] {
    std::unordered_map<std::string_view, Role> all;
    const auto add = [&](Role role, std::string_view words) {
      for (const std::string_view each : Split(words, ' ')) all[each] = role;
    };
    add(Role::kGeneric, "image images img imgs im jpeg jpg jpgs rgb frames volume volumes wavs input inputs");
    add(Role::kMedium, "sat photos pictures scans audio videos");
    add(Role::kAnnotation,
        "masks msk labels lbl annotation annotations annot annots anno annos anns seg segs segm segmentation "
        "segmentations segmaps gt gts groundtruth groundtruths trimap trimaps mattes depth depths disparity "
        "normals semantic instances panoptic captions transcripts keypoints landmarks bbox bboxes targets");
    add(Role::kPlainAnnotation, "mask label target matte instance caption transcript manual");
    add(Role::kSide,
        "left right lr hr lq hq low high noisy clean blur blurry sharp hazy clear before after pre post");
    add(Role::kQualifier, "class object fine coarse ids id map maps color polygons");
    return all;
  }();
  constexpr size_t kLongest = 13;
  if (word.size() < 2 || word.size() > kLongest || word.front() <= '9') return Role::kName;
  const auto found = roles.find(ToLower(word));
  return found == roles.end() ? Role::kName : found->second;
}

// As TakeWord, but "ground truth" is one word, and trainannot is two.
std::pair<std::string_view, Role> TakeRole(std::string_view& text) {
  std::string_view word = TakeWord(text);
  if (std::string_view rest = text;
      EqualsIgnoringCase(word, "ground") && ToLower(TakeWord(rest)).starts_with("truth")) {
    text = rest;
    return {word, Role::kAnnotation};
  }
  // Cityscapes calls its pictures leftImg8bit.
  if (word == "left" && text.starts_with("Img8bit")) {
    text.remove_prefix(sizeof("Img8bit") - 1);
    return {word, Role::kGeneric};
  }
  for (const std::string_view part : {"train", "val", "test"}) {
    if (!word.starts_with(part) || RoleOfWord(word.substr(part.size())) == Role::kName) continue;
    text = {word.begin() + part.size(), text.end()};
    return {part, Role::kName};
  }
  while (word.size() > 1 && word.front() == '0') word.remove_prefix(1);
  return {word, RoleOfWord(word)};
}

bool HasOnlyRoles(std::string_view name, std::initializer_list<Role> roles) {
  bool any = false;
  for (std::pair<std::string_view, Role> word; !(word = TakeRole(name)).first.empty();) {
    if (!IsIn(word.second, roles) && !(any && word.second == Role::kQualifier)) return false;
    any = true;
  }
  return any;
}

}  // namespace

Roles Roles::Of(std::string_view text, bool masks_are_class) {
  Roles roles;
  bool after_role = false;
  while (true) {
    auto [word, role] = TakeRole(text);
    if (word.empty()) break;
    if (masks_are_class && ToLower(word).starts_with("mask")) role = Role::kName;
    if (role == Role::kPlainAnnotation) {
      ++roles.plain;
      role = Role::kAnnotation;
    }
    if (role == Role::kQualifier && !after_role) role = Role::kName;
    after_role = role != Role::kName && !text.starts_with('/');
    if (role == Role::kName) roles.rest = HashTo64(word, roles.rest) | 1;
    if (role == Role::kSide) roles.side = HashTo64(word, roles.side) | 1;
    if (role == Role::kAnnotation && roles.annotations++ == 0) roles.before_annotation = roles.rest;
  }
  return roles;
}

bool IsGenericFolder(std::string_view name) { return HasOnlyRoles(name, {Role::kGeneric}); }
bool IsAnnotationFolder(std::string_view name) {
  return HasOnlyRoles(name, {Role::kAnnotation, Role::kPlainAnnotation});
}

bool NegatesMask(std::string_view path) {
  std::string before;
  for (std::string word; !(word = ToLower(TakeWord(path))).empty(); before = word) {
    const size_t mask = word.find("mask");
    if (mask == std::string::npos) continue;
    const std::string negation = mask == 0 ? before : word.substr(0, mask);
    for (const char* known : {"no", "non", "not", "un", "without", "wo"}) {
      if (negation == known) return true;
    }
  }
  return false;
}

}  // namespace feedfs
