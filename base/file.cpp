#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "base/units.h"

namespace feedfs {

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

Result<Mapping> Mapping::Of(const Fd& file) {
  FEEDFS_ASSIGN(const uint64_t size, FileSize(file));
  Mapping mapping;
  if (size == 0) return mapping;
  void* address = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) return ErrnoStatus(errno, "cannot map a file");
  mapping.bytes_ = {static_cast<const char*>(address), size};
  return mapping;
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

Result<Fd> OpenFile(const std::string& path, int flags) {
  Fd file(open(path.c_str(), flags | O_CLOEXEC, 0600));
  if (!file.valid()) return ErrnoStatus(errno, path);
  return file;
}

Result<Fd> OpenScratchFile(const std::string& directory) {
  std::string path = directory + "/scratch.XXXXXX";
  Fd file(directory.empty() ? memfd_create("feedfs", MFD_CLOEXEC) : mkostemp(path.data(), O_CLOEXEC));
  if (!file.valid())
    return ErrnoStatus(errno, "cannot create a file in " + (directory.empty() ? "memory" : directory));
  if (!directory.empty()) unlink(path.c_str());
  return file;
}

Result<uint64_t> FileSize(const Fd& file) {
  struct stat info {};
  if (fstat(file.get(), &info) != 0) return ErrnoStatus(errno, "cannot examine a file");
  return static_cast<uint64_t>(info.st_size);
}

Status ReadAt(const Fd& file, uint64_t offset, std::span<char> buffer) {
  while (!buffer.empty()) {
    const ssize_t count = pread(file.get(), buffer.data(), buffer.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return ErrnoStatus(errno, "cannot read");
    if (count == 0) return {Code::kCorrupt, "the file ends early"};
    buffer = buffer.subspan(count);
    offset += count;
  }
  return {};
}

Status WriteAt(const Fd& file, uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return ErrnoStatus(errno, "cannot write");
    bytes.remove_prefix(count);
    offset += count;
  }
  return {};
}

Result<std::string> ReadFile(const std::string& path, uint64_t limit) {
  FEEDFS_ASSIGN(const Fd file, OpenFile(path, O_RDONLY));
  std::string text;
  std::array<char, 16 * kKiB> buffer{};
  while (text.size() <= limit) {
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return ErrnoStatus(errno, path);
    if (count == 0) return text;
    text.append(buffer.data(), count);
  }
  return Status(Code::kInvalid, path + " is larger than the limit of " + FormatSize(limit));
}

Status MakeDirectories(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string part = path.substr(0, end);
    struct stat info {};
    if (stat(part.c_str(), &info) == 0) {
      if (!S_ISDIR(info.st_mode)) return ErrnoStatus(ENOTDIR, part);
    } else if (mkdir(part.c_str(), 0700) != 0 && errno != EEXIST) {
      return ErrnoStatus(errno, part);
    }
  }
  return {};
}

std::vector<std::string> NamesIn(const std::string& directory) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator it(directory, error), end; it != end; it.increment(error)) {
    names.push_back(it->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::string ResolvePath(const std::string& path) {
  std::error_code error;
  std::filesystem::path resolved = "/";
  // Part by part and with readlink alone, which the kernel answers for a mount point that is dead or hung.
  for (const std::filesystem::path& part : std::filesystem::absolute(path, error).relative_path()) {
    if (part.empty() || part == ".") continue;
    resolved = part == ".." ? resolved.parent_path() : resolved / part;
    std::array<char, 1> target{};
    if (readlink(resolved.c_str(), target.data(), target.size()) < 0) continue;
    if (auto real = std::filesystem::canonical(resolved, error); !error) resolved = std::move(real);
  }
  return resolved;
}

bool IsWithin(std::string_view inner, std::string_view outer) {
  return inner.starts_with(outer) &&
         (outer == "/" || inner.size() == outer.size() || inner[outer.size()] == '/');
}

}  // namespace feedfs
