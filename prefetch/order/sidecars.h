// Learns which files a loader reads after a sample's first: images/7.jpg, then masks/7_mask.png.
//
// A rule replaces one part of the folder, and what surrounds the stem's common part. It is guessed from one
// pair of reads, and kept if it explains many others.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace feedfs {

struct SidecarRule {
  struct Form {
    std::string folders;  // With slashes round them.
    std::string prefix;
    std::string suffix;

    bool operator==(const Form&) const = default;
    bool Matches(std::string_view path) const;
  };

  bool operator==(const SidecarRule&) const = default;
  std::optional<std::string> Apply(std::string_view path) const;

  Form from;
  Form to;
  bool innermost = false;  // The folders that it replaces are the last.
};

// `paths` were read one after another.
std::vector<SidecarRule> LearnSidecars(std::span<const std::string> paths);

}  // namespace feedfs
