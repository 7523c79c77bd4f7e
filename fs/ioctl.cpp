// ioctl, by which programs announce their order, report what their lookahead finds, hold a working set and
// report scores.
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>

#include "base/coding.h"
#include "base/text.h"
#include "dataset/control_socket.h"
#include "fs/announce.h"
#include "fs/filesystem.h"

namespace feedfs {
namespace {

// So that the answer to a look fits the buffer.
constexpr size_t kMostLookedAt = 960;

Result<Entry> FindBelow(const Node& folder, std::string_view path) {
  Entry entry = folder.entry;
  for (const std::string_view name : Split(path, '/')) {
    FEEDFS_ASSIGN(entry, folder.tree->catalog.Lookup(entry, name));
  }
  return entry;
}

// The files that a message names.
struct NamedFiles {
  std::vector<Entry> entries;
  std::vector<FileNumber> numbers;
  std::vector<FilePart> parts;
  std::vector<size_t> places;  // Among its paths.
};

Result<NamedFiles> FindFiles(const Node& folder, const AnnounceMessage& message, Encoder& reply) {
  NamedFiles files;
  uint32_t first_unknown = 0;
  Result<Entry> file = NotFoundError("");
  for (size_t place = 0; place < message.paths.size(); ++place) {
    const auto& [path, range] = message.paths[place];
    if (place == 0 || path != message.paths[place - 1].path) file = FindBelow(folder, path);
    if (!file.ok() && file.status().code() != Code::kNotFound) return file.status();
    if (file.ok() && !file->is_folder && (range.empty() || range.begin < file->size)) {
      files.parts.push_back(FilePart::Of(file->id, range.Intersect({0, file->size})));
      files.entries.push_back(*file);
      files.numbers.push_back(file->id);
      files.places.push_back(place);
    } else if (files.places.size() == place) {
      first_unknown = place;
    }
  }
  reply.Fixed32(message.paths.size() - files.places.size()).Fixed32(first_unknown);
  return files;
}

Status AnswerLook(CachePinner& pinner, const AnnounceMessage& message, const NamedFiles& files,
                  Encoder& reply) {
  reply.Fixed64(pinner.Budget()).Fixed32(pinner.IsFetching(message.token) ? 1 : 0);
  std::vector<uint64_t> answers(message.paths.size());
  FEEDFS_ASSIGN(const std::vector<CachePinner::Presence> found, pinner.Look(message.token, files.entries));
  for (size_t i = 0; i < found.size(); ++i)
    answers[files.places[i]] = 2 * found[i].footprint + (found[i].cached ? 1 : 0);
  for (const uint64_t answer : answers) reply.Fixed64(answer);
  return {};
}

// Returns an errno.
int TakeScores(const Filesystem& fs, Tree& tree, const AnnounceMessage& message, const NamedFiles& files) {
  Decoder in(message.rest);
  const std::string_view values = in.Raw(4 * message.paths.size());
  const std::string name(SplitAt(in.rest(), '\0').first);
  if (!in.ok()) return EINVAL;
  std::vector<float> scores;
  for (const size_t place : files.places)
    scores.push_back(std::bit_cast<float>(Decoder(values.substr(4 * place)).Fixed32()));
  if (!std::ranges::all_of(scores, [](float score) { return std::isfinite(score); })) return EINVAL;
  const Status stored = fs.dataset->scores().Store(tree, name, files.entries, scores);
  if (stored.code() == Code::kInvalid) return EINVAL;
  tree.prefetcher.pinner().Score(name, files.numbers, scores);
  return stored.ok() ? 0 : stored.code() == Code::kNoSpace ? ENOSPC : EIO;
}

// Returns an errno.
int TakeReport(Filesystem& fs, Prefetcher& prefetcher, const AnnounceMessage& message,
               const NamedFiles& files, Encoder& reply) {
  Decoder in(message.rest);
  LookaheadReport report{
      .process = in.Fixed32(), .batch = in.Fixed64(), .done = in.Fixed64(), .due = in.Fixed64()};
  report.lone = in.Fixed32() != 0;
  if (!in.ok()) return EINVAL;
  report.problem = SplitAt(in.rest(), '\0').first;
  const LookaheadReply answer = prefetcher.TakeReport(message.token, report, files.entries, files.parts);
  // Skipping opens speeds up a lone reader. It cannot be undone, so not while inference needs them.
  if (report.lone && fs.may_skip_opens && !fs.allows_others && !prefetcher.predictor().infers_orders() &&
      !fs.dataset->root()->prefetcher.predictor().infers_orders())
    fs.skip_opens = true;
  reply.Fixed64(answer.unread)
      .Fixed64(answer.waits)
      .Fixed32(answer.latency / 1us)
      .Fixed32(static_cast<uint32_t>(answer.filling))
      .Fixed64(answer.downloads);
  return 0;
}

int RefusalOf(fuse_req_t request, const Filesystem& fs, const Node& folder, unsigned command,
              const AnnounceMessage& message) {
  if (message.error != 0) return message.error;
  if (folder.tree == nullptr || !folder.entry.is_folder) return EINVAL;
  if (command == kLookCommand && message.paths.size() > kMostLookedAt) return E2BIG;
  // Scores go into the data directory of the user who mounted.
  const uid_t user = fuse_req_ctx(request)->uid;
  const bool is_owner = user == 0 || user == geteuid() || user == fs.ownership.uid;
  return command == kScoreCommand && !is_owner ? EPERM : 0;
}

Status TakeMessage(fuse_req_t request, Filesystem& fs, const Node& folder, unsigned command,
                   const AnnounceMessage& message) {
  int error = RefusalOf(request, fs, folder, command, message);
  Encoder reply;
  if (error == 0) {
    FEEDFS_ASSIGN(NamedFiles files, FindFiles(folder, message, reply));
    Prefetcher& prefetcher = folder.tree->prefetcher;
    folder.tree->has_hints = true;
    switch (command) {
      case kLookCommand:
        FEEDFS_TRY(AnswerLook(prefetcher.pinner(), message, files, reply));
        break;
      case kHoldCommand:
        prefetcher.pinner().Hold(message.token, files.numbers);
        break;
      case kReleaseCommand:
        if (message.paths.empty() || !files.numbers.empty())
          prefetcher.pinner().Release(message.token, files.numbers);
        break;
      case kScoreCommand:
        error = TakeScores(fs, *folder.tree, message, files);
        break;
      case kLookaheadCommand:
        error = TakeReport(fs, prefetcher, message, files, reply);
        break;
      default:
        prefetcher.Announce(message.token, std::move(files.parts));
    }
  }
  error != 0 ? fuse_reply_err(request, error)
             : fuse_reply_ioctl(request, 0, reply.bytes().data(), reply.bytes().size());
  return {};
}

void Control(fuse_req_t request, fuse_ino_t inode, unsigned command, void*, fuse_file_info*, unsigned,
             const void* input, size_t size, size_t) {
  constexpr std::array kCommands = {kAnnounceCommand, kLookCommand,  kHoldCommand,
                                    kReleaseCommand,  kScoreCommand, kLookaheadCommand};
  if (command == kControlAddressCommand) {
    const std::string& address = static_cast<Filesystem*>(fuse_req_userdata(request))->control_address;
    return void(fuse_reply_ioctl(request, 0, address.c_str(), address.size() + 1));
  }
  // Python's open() asks of every file whether it is a terminal.
  if (!IsIn(command, kCommands)) {
    BusyPoll& busy_poll = static_cast<Filesystem*>(fuse_req_userdata(request))->busy_poll;
    fuse_reply_err(request, ENOTTY);
    return busy_poll.ForNextRequest();
  }
  Serve(request, inode, [&](Filesystem& fs, const Node& folder) {
    return TakeMessage(request, fs, folder, command,
                       DecodeAnnouncement({static_cast<const char*>(input), size}));
  });
}

}  // namespace

void AddIoctlOperation(fuse_lowlevel_ops& operations) { operations.ioctl = Control; }

}  // namespace feedfs
