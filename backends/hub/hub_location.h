// The URI of a place on the Hugging Face Hub.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace feedfs {

struct HubLocation {
  // What follows hf://, which is [datasets/|spaces/|models/]OWNER/NAME[@REVISION][/PATH], or
  // buckets/OWNER/NAME[/PATH].
  static Result<HubLocation> Parse(std::string_view text);
  // The encoded path of one of the Hub's pages, such as /datasets/OWNER/NAME/tree/main/data.
  static Result<HubLocation> FromPage(std::string_view path);

  bool is_bucket() const { return kind == "buckets"; }
  std::string ToString() const;
  // How the repository begins the path of a page or a file.
  std::string WebPath() const { return kind == "models" ? repository : kind + "/" + repository; }

  std::string kind = "models";
  std::string repository;
  std::string revision = "main";
  std::string path;  // With no slash at either end.
};

}  // namespace feedfs
