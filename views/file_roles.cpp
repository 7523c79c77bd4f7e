#include "views/file_roles.h"

#include <algorithm>
#include <unordered_map>

#include "base/hash.h"
#include "base/text.h"
#include "views/names.h"

namespace feedfs {
namespace {

enum class Role {
  kName,  // Of the sample: no role.
  kGeneric,
  kAnnotation,
  kSide,
  kQualifier,  // It counts as part of a role's name if it follows one, as in SegmentationClass.
};

Role RoleOfWord(std::string_view word) {
  static const auto roles = [] {
    std::unordered_map<std::string_view, Role> all;
    const auto add = [&](Role role, std::string_view words) {
      for (const std::string_view each : Split(words, ' ')) all[each] = role;
    };
    add(Role::kGeneric,
        "image images img imgs im jpeg jpg jpgs rgb sat photos pictures frames scans volume volumes audio "
        "wavs videos input inputs");
    add(Role::kAnnotation,
        "mask masks msk label labels lbl annotation annotations annot annots anno annos ann anns seg segs "
"segm segmentation segmentations segmaps gt gts groundtruth ground truth target targets trimap "
"trimaps matte mattes depth depths disparity normals semantic instance instances panoptic caption "
"captions transcript transcripts keypoints landmarks bbox bboxes");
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

bool HasOnly(std::string_view name, Role role) {
  bool any = false;
  for (std::string_view word; !(word = TakeWord(name)).empty();) {
    if (RoleOfWord(word) != role && !(any && RoleOfWord(word) == Role::kQualifier)) return false;
    any = true;
  }
  return any;
}

}  // namespace

Roles Roles::Of(std::string_view text, bool masks_are_class) {
  Roles roles;
  bool after_role = false;
  for (std::string_view word; !(word = TakeWord(text)).empty();) {
    Role role = RoleOfWord(word);
    if (role == Role::kAnnotation && masks_are_class && ToLower(word).starts_with("mask")) role = Role::kName;
    // Cityscapes calls its pictures leftImg8bit.
    if (word == "left" && text.starts_with("Img8bit")) {
      text.remove_prefix(sizeof("Img8bit") - 1);
      role = Role::kGeneric;
    }
    if (role == Role::kQualifier && !after_role) role = Role::kName;
    after_role = role != Role::kName && !text.starts_with('/');
    if (role == Role::kName) roles.rest = HashTo64(word, roles.rest) | 1;
    if (role == Role::kSide) roles.side = HashTo64(word, roles.side) | 1;
    if (role == Role::kAnnotation && roles.annotations++ == 0) roles.before_annotation = roles.rest;
  }
  return roles;
}

bool IsGenericFolder(std::string_view name) { return HasOnly(name, Role::kGeneric); }
bool IsAnnotationFolder(std::string_view name) { return HasOnly(name, Role::kAnnotation); }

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
