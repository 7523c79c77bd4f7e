// ioctl, by which programs announce their order.
#include <cerrno>

#include "base/coding.h"
#include "base/text.h"
#include "fs/announce.h"
#include "fs/filesystem.h"

namespace feedfs {
namespace {

Result<Entry> FindBelow(const Node& folder, std::string_view path) {
  Entry entry = folder.entry;
  for (const std::string_view name : Split(path, '/')) {
    FEEDFS_ASSIGN(entry, folder.tree->catalog.Lookup(entry, name));
  }
  return entry;
}

Status TakeAnnouncement(fuse_req_t request, const Node& folder, const AnnounceMessage& message) {
  if (message.error != 0 || folder.tree == nullptr || !folder.entry.is_folder) {
    fuse_reply_err(request, message.error != 0 ? message.error : EINVAL);
    return {};
  }
  std::vector<FileNumber> files;
  uint32_t unknown = 0;
  uint32_t first_unknown = 0;
  for (const std::string_view path : message.paths) {
    const Result<Entry> file = FindBelow(folder, path);
    if (!file.ok() && file.status().code() != Code::kNotFound) return file.status();
    if (file.ok() && !file->is_folder) {
      files.push_back(file->id);
    } else if (unknown++ == 0) {
      first_unknown = files.size();
    }
  }
  folder.tree->prefetcher.Announce(message.token, std::move(files));
  const std::string reply = Encoder().Fixed32(unknown).Fixed32(first_unknown).Take();
  fuse_reply_ioctl(request, 0, reply.data(), reply.size());
  return {};
}

void Control(fuse_req_t request, fuse_ino_t inode, unsigned command, void*, fuse_file_info*, unsigned,
             const void* input, size_t size, size_t) {
  // Python's open() asks of every file whether it is a terminal.
  if (command != kAnnounceCommand) {
    Linger& linger = static_cast<Filesystem*>(fuse_req_userdata(request))->linger;
    fuse_reply_err(request, ENOTTY);
    return linger.ForNextRequest();
  }
  Serve(request, inode, [&](const Filesystem&, const Node& folder) {
    return TakeAnnouncement(request, folder, DecodeAnnouncement({static_cast<const char*>(input), size}));
  });
}

}  // namespace

void AddIoctlOperation(fuse_lowlevel_ops& operations) { operations.ioctl = Control; }

}  // namespace feedfs
