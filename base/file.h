// Owners of descriptors and mappings, and whole-buffer I/O. What is created here is private to the user.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/path.h"
#include "base/status.h"

namespace feedfs {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  // A path that opens this very file again, even once it has been renamed or removed.
  std::string ProcPath() const { return "/proc/self/fd/" + std::to_string(fd_); }

 private:
  int fd_ = -1;
};

// A whole file, mapped for reading.
class Mapping {
 public:
  static Result<Mapping> Of(const Fd& file);
  Mapping() = default;
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

Result<Fd> OpenFile(const std::string& path, int flags);
// An empty file with no name, on the disk of `directory`, or in memory if `directory` is empty.
Result<Fd> OpenScratchFile(const std::string& directory);
Result<Fd> CopyToScratchFile(const Fd& file, const std::string& directory);
Result<uint64_t> FileSize(const Fd& file);
// Whether `path` still names the file that `fd` is open on.
bool IsFileAt(int fd, const std::string& path);
// Fills all of `buffer`; a file that ends sooner is kCorrupt.
Status ReadAt(const Fd& file, uint64_t offset, std::span<char> buffer);
Status WriteAt(const Fd& file, uint64_t offset, std::string_view bytes);
// Refuses a file of more than `limit` bytes with kInvalid.
Result<std::string> ReadFile(const std::string& path, uint64_t limit);
// Whether it is a plain file, and not empty.
bool HasContents(const std::string& path);
bool FileBeginsWith(const std::string& path, std::string_view start);
// Likewise, what is left of the descriptor `fd`. `name` is for messages.
Result<std::string> ReadToEnd(int fd, const std::string& name, uint64_t limit);

// Creates `path` and its missing parents.
Status MakeDirectories(const std::string& path);
// Two connected sockets. If it fails, errno says why.
std::optional<std::array<Fd, 2>> MakeSocketPair();
// The names in `directory`, sorted. None if it cannot be read.
std::vector<std::string> NamesIn(const std::string& directory);
bool IsOnNetwork(const std::string& path);
}  // namespace feedfs
