#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "base/limits.h"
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

bool IsFileAt(int fd, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(fd, &opened) == 0 && stat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino &&
         opened.st_dev == named.st_dev;
}

Result<Fd> CopyToScratchFile(const Fd& file, const std::string& directory) {
  FEEDFS_ASSIGN(Fd copy, OpenScratchFile(directory));
  for (off_t copied = 0;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(sendfile(copy.get(), file.get(), &copied, 1 << 30));
    if (count < 0) return ErrnoStatus(errno, "cannot copy a file");
    if (count == 0) return copy;
  }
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
    if (count == 0) return CorruptError("the file ends early");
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

bool HasContents(const std::string& path) {
  struct stat info {};
  return stat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode) && info.st_size > 0;
}

bool FileBeginsWith(const std::string& path, std::string_view start) {
  std::string beginning(start.size(), '\0');
  const Result<Fd> file = OpenFile(path, O_RDONLY | O_NONBLOCK);
  return file.ok() && ReadAt(*file, 0, beginning).ok() && beginning == start;
}

Result<std::string> ReadFile(const std::string& path, uint64_t limit) {
  FEEDFS_ASSIGN(const Fd file, OpenFile(path, O_RDONLY));
  return ReadToEnd(file.get(), path, limit);
}

Result<std::string> ReadToEnd(int fd, const std::string& name, uint64_t limit) {
  struct stat info {};
  const bool has_end = fstat(fd, &info) == 0 && S_ISREG(info.st_mode);
  const uint64_t size = has_end ? info.st_size : 0;
  if (!has_end) limit = std::min(limit, std::bit_floor(UsableMemory() / 4));
  std::string text;
  if (size <= limit) text.reserve(size);
  std::array<char, 64 * kKiB> buffer{};
  while (size <= limit) {
    const ssize_t count = read(fd, buffer.data(), buffer.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return ErrnoStatus(errno, name);
    if (count == 0) return text;
    if (text.size() + count > limit) break;
    // Doubling from an odd size could take nearly twice the limit.
    if (text.size() + count > text.capacity()) text.reserve(std::bit_ceil(text.size() + count));
    text.append(buffer.data(), count);
  }
  return InvalidError(name + " is larger than the limit of " + FormatSize(limit) +
                      (has_end ? "" : " for a pipe; if it has an end, save it as a file"));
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

std::optional<std::array<Fd, 2>> MakeSocketPair() {
  std::array<int, 2> numbers{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, numbers.data()) != 0) return std::nullopt;
  return std::array{Fd(numbers[0]), Fd(numbers[1])};
}

std::vector<std::string> NamesIn(const std::string& directory) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator it(directory, error), end; it != end; it.increment(error))
    names.push_back(it->path().filename());
  std::ranges::sort(names);
  return names;
}

bool IsOnNetwork(const std::string& path) {
  constexpr std::array<uint32_t, 10> kNetworkTypes = {
      0x6969,      // NFS
      0xff534d42,  // CIFS
      0xfe534d42,  // SMB2
      0x0bd00bd0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0x00c36400,  // CephFS
      0x18031977,  // Weka
      0x5346414f,  // AFS
      0x01021997,  // 9P
  };
  struct statfs disk {};
  return statfs(path.c_str(), &disk) == 0 &&
         std::ranges::find(kNetworkTypes, static_cast<uint32_t>(disk.f_type)) != kNetworkTypes.end();
}

}  // namespace feedfs
