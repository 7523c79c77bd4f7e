#include "daemon/lookahead_setup.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/staged_file.h"
#include "base/text.h"
#include "cache/cache_directory.h"
#include "daemon/python_files.h"

namespace feedfs {
namespace {

Status Unpack(const PythonFile& file, const std::string& folder) {
  const std::string path = folder + "/" + std::string(file.path);
  if (const Result<std::string> there = ReadFile(path, file.text.size()); there.ok() && *there == file.text)
    return {};
  FEEDFS_TRY(MakeDirectories(std::string(DirOf(path))));
  FEEDFS_ASSIGN(StagedFile staged, StagedFile::Beside(path));
  FEEDFS_TRY(WriteAt(staged.file(), 0, file.text));
  return staged.Publish({});
}

// Returns the folder for PYTHONPATH. Each version has its own, since jobs of several may be running.
Result<std::string> UnpackBelow(const std::string& parent) {
  if (Has(parent, ':')) return InvalidError("PYTHONPATH cannot name " + parent + ", which has a colon");
  FEEDFS_TRY(MakeDirectories(parent));
  // The job will run what is there.
  if (struct stat info{}; lstat(parent.c_str(), &info) != 0 || info.st_uid != geteuid() ||
                          (info.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    return DeniedError(parent + " is not this user's alone");
  uint64_t version = 0;
  for (const PythonFile& file : PythonFiles()) version = HashTo64(file.text, version);
  const std::string folder = fmt::format("{}/{:016x}", parent, version);
  for (const PythonFile& file : PythonFiles()) FEEDFS_TRY(Unpack(file, folder));
  return folder;
}

}  // namespace

void OfferLookahead(const std::vector<std::string>& cache_dirs) {
  if (GetEnv("FEEDFS_LOOKAHEAD") == "0") return;
  const Result<CacheDirectory> cache = CacheDirectory::Locate(cache_dirs);
  const Result<std::string> cached = cache.ok() ? UnpackBelow(cache->python()) : cache.status();
  // A container's user may have no home to write to.
  const Result<std::string> folder =
      cached.ok()
          ? cached
          : UnpackBelow(fmt::format("{}/feedfs-python-{}", FirstOf({GetEnv("TMPDIR"), "/tmp"}), geteuid()));
  if (!folder.ok()) {
    return LogWarning("the job has no lookahead, and may wait for its files: " + cached.status().message() +
                      "; name another folder in FEEDFS_CACHE_DIR");
  }
  const std::string others = GetEnv("PYTHONPATH");
  // NOLINTNEXTLINE(concurrency-mt-unsafe): this process is about to become the job.
  setenv("PYTHONPATH", (*folder + (others.empty() ? "" : ":" + others)).c_str(), 1);
}

}  // namespace feedfs
