# Writes python_files.cpp, which holds what a job's Python needs for the lookahead.
set(python ${PROJECT_SOURCE_DIR}/python)
file(GLOB carried CONFIGURE_DEPENDS RELATIVE ${python} ${python}/feedfs/_lookahead/*.py)
set(entries "")
foreach(path run/sitecustomize.py _feedfs_startup.py feedfs/_mounts.py ${carried})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${python}/${path})
  file(READ ${python}/${path} text)
  string(REGEX REPLACE "^run/" "" path ${path})
  string(APPEND entries "{\"${path}\", R\"python(${text})python\"},\n")
endforeach()
file(CONFIGURE OUTPUT python_files.cpp @ONLY CONTENT [[
#include "daemon/python_files.h"

std::span<const feedfs::PythonFile> feedfs::PythonFiles() {
  static constexpr PythonFile kFiles[] = {@entries@};  // NOLINT
  return kFiles;
}
]])
