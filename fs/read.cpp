// File contents. A read that needs a download is answered later, from another thread, so it holds up no
// other.
#include <sys/uio.h>

#include <cerrno>

#include "fs/filesystem.h"

namespace feedfs {
namespace {

void Open(fuse_req_t request, fuse_ino_t, fuse_file_info* file) {
  // ENOSYS tells the kernel to stop asking, and to keep pages between opens. It makes a file that has been
  // read before cost about what a local one does.
  if (static_cast<Filesystem*>(fuse_req_userdata(request))->kernel_can_skip_opens) {
    fuse_reply_err(request, ENOSYS);
    return;
  }
  file->keep_cache = 1;
  fuse_reply_open(request, file);
}

void Answer(Filesystem& fs, uint64_t ticket, fuse_ino_t inode, ByteRange range, const Status& status,
            std::span<const std::string_view> parts) {
  std::vector<iovec> vector;
  for (const std::string_view part : parts) vector.push_back({const_cast<char*>(part.data()), part.size()});
  fuse_req_t request = fs.reads.Take(ticket);
  if (request == nullptr) return;
  if (status.ok()) {
    fuse_reply_iov(request, vector.data(), static_cast<int>(vector.size()));
    return;
  }
  const int error = fs.Report(inode, status);
  fs.reads.NoteFailure(request, inode, range, error);
  fuse_reply_err(request, error);
}

void Read(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset, fuse_file_info*) {
  Serve(request, inode, [&](Filesystem& fs, const Node& file) {
    const auto begin = static_cast<uint64_t>(offset);
    const ByteRange range = ByteRange{0, file.entry.size}.Intersect({begin, begin + size});
    if (range.empty()) {
      fuse_reply_buf(request, nullptr, 0);
    } else if (const std::optional<int> error = fs.reads.RepeatedFailure(request, inode, range)) {
      fuse_reply_err(request, *error);
    } else {
      const uint64_t ticket = fs.reads.Add(request);
      const auto answer = [&fs, ticket, inode, range](const Status& status,
                                                      std::span<const std::string_view> parts) {
        Answer(fs, ticket, inode, range, status, parts);
      };
      try {
        file.tree->prefetcher.Read(file.entry, range, answer);
      } catch (const std::exception& thrown) {
        answer({Code::kIo, thrown.what()}, {});  // Does nothing if the read has been answered.
      }
    }
    return Status();
  });
}

// Python's open() asks of every file whether it is a terminal.
void Control(fuse_req_t request, fuse_ino_t, unsigned, void*, fuse_file_info*, unsigned, const void*, size_t,
             size_t) {
  fuse_reply_err(request, ENOTTY);
}

}  // namespace

void AddReadOperations(fuse_lowlevel_ops& operations) {
  operations.open = Open;
  operations.read = Read;
  operations.ioctl = Control;
}

}  // namespace feedfs
