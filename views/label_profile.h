// How a view's labels compare with its source's, taken when the view is made, since the source is not kept.
#pragma once

#include <string>
#include <vector>

#include "base/coding.h"
#include "views/select/selection.h"

namespace feedfs {

struct LabelProfile {
  static constexpr size_t kMostLabels = 1000;

  struct Amount {
    uint64_t files = 0;
    uint64_t bytes = 0;
  };
  struct Label {
    std::string name;  // NULL is "".
    Amount kept;
    Amount source;
    std::vector<std::string> examples;  // The view's paths of a few images, drawn at random.
  };

  static LabelProfile Of(const FileSet& files, const Selection& selection);
  void EncodeTo(Encoder& out) const;
  static LabelProfile DecodeFrom(Decoder& in);

  Amount source;  // None if the view is older than profiles.
  uint64_t source_labels = 0;
  std::vector<Label> labels;  // The most kept first.
};

}  // namespace feedfs
