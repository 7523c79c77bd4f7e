// Errors for datasets whose names leave it open which files are one sample. Each names the --group to give.
#pragma once

#include <span>
#include <string>

#include "views/file_set.h"

namespace feedfs {

std::string DoubtPair(const FileSet& files, FileId a, FileId b);
// For one whose file has not been found.
std::string DoubtAnnotation(const FileSet& files, FileId annotation);
// Classes may be numbered alike, but folders do not hold the same other names by chance. Either a few folders
// each hold one file of every sample, or each of many is a sample. Empty if neither seems so.
std::string DoubtTwinFolders(const FileSet& files, std::span<const FileId> samples);

}  // namespace feedfs
