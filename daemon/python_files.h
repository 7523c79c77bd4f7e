// The Python package, which the command carries so that a job needs nothing installed.
#pragma once

#include <span>
#include <string_view>

namespace feedfs {

struct PythonFile {
  std::string_view path;
  std::string_view text;
};

// daemon/python_files.cmake writes its definition.
std::span<const PythonFile> PythonFiles();

}  // namespace feedfs
