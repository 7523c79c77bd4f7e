// File contents. A read that needs a download is answered later, from another thread, so it holds up no
// other.
#include <fcntl.h>
#include <sys/uio.h>

#include <cerrno>

#include "fs/scratch/scratch_operations.h"

namespace feedfs {
namespace {

void Open(fuse_req_t request, fuse_ino_t inode, fuse_file_info* info) {
  // ENOSYS tells the kernel to stop asking, for good, and to keep pages between opens. It makes a file that
  // has been read before cost about what a local one does.
  if (static_cast<Filesystem*>(fuse_req_userdata(request))->skip_opens)
    return void(fuse_reply_err(request, ENOSYS));
  Serve(request, inode, [&](Filesystem& fs, const Node& file) {
    if (!file.is_scratch() && (info->flags & O_ACCMODE) != O_RDONLY)
      return RefuseIf(request, RefuseChange(fs, file));
    if (!file.is_scratch() && fs.report_opens)
      file.tree->prefetcher.OnOpen(file.entry, fuse_req_ctx(request)->pid);
    info->keep_cache = 1;
    info->noflush = 1;
    fuse_reply_open(request, info);
    fs.busy_poll.ForNextRequest();
    return Status();
  });
}

void Answer(Filesystem& fs, uint64_t ticket, fuse_ino_t inode, ByteRange range, const Status& status,
            std::span<const std::string_view> parts) {
  std::vector<iovec> vector;
  for (const std::string_view part : parts) vector.push_back({const_cast<char*>(part.data()), part.size()});
  const std::optional<InflightReads::Read> read = fs.reads.Take(ticket);
  if (!read) return;
  if (status.ok()) {
    fuse_reply_iov(read->request, vector.data(), static_cast<int>(vector.size()));
  } else {
    const int error = fs.Report(inode, status);
    fs.reads.NoteFailure(read->request, inode, range, error);
    fuse_reply_err(read->request, error);
  }
  Journal::Remove(read->receipt);
}

void NoteFirstRead(const Filesystem& fs, const Node& file) {
  file.tree->prefetcher.predictor().UsePageCache(
      [cache = fs.page_cache, slot = file.slot](EntryId id, uint64_t offset, auto answer) {
        cache->Ask(InodeOf(slot, id), offset, std::move(answer));
      });
}

void TakeRetrieved(fuse_req_t request, void* cookie, fuse_ino_t, off_t, fuse_bufvec* bytes) {
  Serve(request, FUSE_ROOT_ID, [&](Filesystem& fs, const Node&) {
    fs.page_cache->Answer(cookie, fuse_buf_size(bytes) > 0);
    fuse_reply_none(request);
    return Status();
  });
}

void Read(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset, fuse_file_info*) {
  Serve(request, inode, [&](Filesystem& fs, const Node& file) {
    if (file.is_scratch()) return RefuseIf(request, ReadScratch(request, fs, file, size, offset));
    const auto begin = static_cast<uint64_t>(offset);
    const ByteRange range = ByteRange{0, file.entry.size}.Intersect({begin, begin + size});
    if (range.empty()) {
      fuse_reply_buf(request, nullptr, 0);
    } else if (const std::optional<int> error = fs.reads.RepeatedFailure(request, inode, range)) {
      fuse_reply_err(request, *error);
    } else {
      if (!file.tree->has_been_read && !file.tree->has_been_read.exchange(true)) NoteFirstRead(fs, file);
      if (fs.skip_opens) file.tree->prefetcher.OnEndOfOpens();
      const pid_t reader = fuse_req_ctx(request)->pid;
      const uint64_t ticket = fs.reads.Add(request, fs.journal->AddRead(CurrentRequest()));
      const auto answer = [&fs, ticket, inode, range, held = file.tree](
                              const Status& status, std::span<const std::string_view> parts) {
        Answer(fs, ticket, inode, range, status, parts);
      };
      try {
        file.tree->reader.Read(file.entry, range, reader, answer);
      } catch (const std::exception& thrown) {
        answer(IoError(thrown.what()), {});  // Does nothing if the read has been answered.
      }
    }
    return Status();
  });
}

}  // namespace

void AddReadOperations(fuse_lowlevel_ops& operations) {
  operations.open = Open;
  operations.read = Read;
  operations.retrieve_reply = TakeRetrieved;
}

}  // namespace feedfs
