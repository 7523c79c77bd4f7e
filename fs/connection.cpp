#include "fs/connection.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace feedfs {
namespace {

constexpr std::string_view kInitKey = "init";
constexpr int kInitTimeoutMs = 5000;
// From this version of the protocol, in Linux 4.20, an interrupt has its request's number plus one.
constexpr uint32_t kNumbersInterrupts = 28;

thread_local const fuse_in_header* current_request = nullptr;
thread_local bool current_is_repeated = false;

const fuse_in_header& HeaderOf(std::span<char> request) {
  return *reinterpret_cast<const fuse_in_header*>(request.data());
}

bool IsAmong(const fuse_in_header& header, std::initializer_list<uint32_t> opcodes) {
  return std::ranges::find(opcodes, header.opcode) != opcodes.end();
}

// The kernel sends it once, as it mounts.
Result<std::string> ReceiveInit(int device, std::span<char> desk) {
  pollfd waiting{device, POLLIN, 0};
  const ssize_t size =
      TEMP_FAILURE_RETRY(poll(&waiting, 1, kInitTimeoutMs)) > 0 ? read(device, desk.data(), desk.size()) : 0;
  if (size < 0) return ErrnoStatus(errno, "the connection to the kernel failed");
  if (size == 0 || HeaderOf(desk).opcode != FUSE_INIT)
    return InvalidError("another daemon has served this descriptor before; have it mounted anew");
  std::string init(desk.data(), size);
  Journal::ClearDesk(desk);
  return init;
}

}  // namespace

void Dispatch(fuse_session* session, std::span<char> request, bool is_repeated) {
  // feedfs serves none of the later kinds, and a libfuse 3.18 that was built without statx never answers
  // that.
  if (HeaderOf(request).opcode > FUSE_LSEEK)
    return void(SendHeader(session, HeaderOf(request).unique, -ENOSYS));
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): it has no flags.
  const fuse_buf buffer{.size = request.size(), .mem = request.data()};
  current_request = &HeaderOf(request);
  current_is_repeated = is_repeated;
  fuse_session_process_buf(session, &buffer);
  current_request = nullptr;
}

const fuse_in_header& CurrentRequest() { return *current_request; }
bool IsRepeatedRequest() { return current_is_repeated; }

bool SendHeader(fuse_session* session, uint64_t unique, int code) {
  const fuse_out_header header{.len = sizeof header, .error = code, .unique = unique};
  return write(fuse_session_fd(session), &header, sizeof header) > 0;
}

Status TakeUpConnection(fuse_session* session, Journal& journal, Handover& handover) {
  const HandoverItem* const inherited = handover.Inherited(kInitKey);
  FEEDFS_ASSIGN(std::string init, inherited != nullptr
                                      ? inherited->bytes
                                      : ReceiveInit(fuse_session_fd(session), journal.Desk(0)));
  handover.Put(kInitKey, init);
  // libfuse needs to see it in any case. The kernel ignores a second answer.
  Dispatch(session, init);
  const bool can_ask =
      reinterpret_cast<const fuse_init_in*>(&init[sizeof(fuse_in_header)])->minor >= kNumbersInterrupts;
  // A write that was answered must not be made again, over a later one. Answering a request's interrupt
  // does nothing, but fails unless the request still waits.
  const auto still_waits = [&](const fuse_in_header& header) {
    return !IsAmong(header, {FUSE_FORGET, FUSE_BATCH_FORGET, FUSE_INTERRUPT, FUSE_NOTIFY_REPLY}) &&
           (!can_ask || SendHeader(session, header.unique + 1, 0));
  };
  journal.TakeLeftReads([&](std::span<char> request) {
    if (still_waits(HeaderOf(request))) Dispatch(session, request, true);
  });
  for (size_t number = 0, kept = 0; number < journal.desks(); ++number) {
    const std::span<char> request = Journal::RequestOn(journal.Desk(number));
    if (request.empty()) continue;
    if (still_waits(HeaderOf(request))) {
      const bool may_be_slow =
          IsAmong(HeaderOf(request), {FUSE_FSYNC, FUSE_FSYNCDIR, FUSE_WRITE, FUSE_IOCTL});
      if (may_be_slow && ++kept <= journal.desks() / 2) continue;
      Dispatch(session, request, true);
    }
    Journal::ClearDesk(request);
  }
  return {};
}

}  // namespace feedfs
