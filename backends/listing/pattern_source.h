// The files and folders that a brace pattern names in a store that can be listed.
#pragma once

#include "backends/source.h"

namespace feedfs {

// `pattern` spells `names`, which are relative to `folder`. Each has to exist. `narrows` tells whether
// `folder` lists only the prefix that is wanted.
std::unique_ptr<Source> NewPatternSource(std::unique_ptr<Source> folder, const std::string& pattern,
                                         std::vector<std::string> names, bool narrows);

}  // namespace feedfs
