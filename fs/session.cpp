#include "fs/session.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "fs/filesystem.h"
#include "fs/request_loop.h"

namespace feedfs {
namespace {

// Buffered reads arrive as background requests, and the default would allow 12 cold ones across the mount.
constexpr unsigned kMaxBackgroundRequests = UINT16_MAX;

// While this is set, libfuse's complaints are collected for an error message instead of being logged.
thread_local std::string* complaints = nullptr;

void OnLibraryMessage(fuse_log_level, const char* format, va_list arguments) {
  std::array<char, 1024> text{};
  (void)std::vsnprintf(text.data(), text.size(), format, arguments);
  if (complaints != nullptr) {
    *complaints += text.data();
  } else {
    LogWarning(Trim(text.data()));
  }
}

template <typename Call>
std::string ComplaintsOf(const Call& call) {
  std::string text;
  complaints = &text;
  call();
  complaints = nullptr;
  return std::string(Trim(text));
}

void Initialise(void* userdata, fuse_conn_info* connection) {
  auto& fs = *static_cast<Filesystem*>(userdata);
  const bool opens_are_optional = (connection->capable & FUSE_CAP_NO_OPEN_SUPPORT) != 0;
  fs.report_opens = !opens_are_optional || fs.dataset->root()->prefetcher.NeedsOpens();
  // On a writable mount, only refusing the open keeps a writer's bytes out of the page cache.
  fs.may_skip_opens = opens_are_optional && !fs.scratch;
  fs.skip_opens = fs.may_skip_opens && !fs.report_opens;
  // AttributeBudget decides which listings carry attributes; pages never go out of date; and the kernel waits
  // for an asynchronous direct read in a way that no signal ends.
  connection->want &= ~(FUSE_CAP_READDIRPLUS_AUTO | FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_ASYNC_DIO);
  // Splicing pays for large requests, which only writes are.
  connection->want &= ~FUSE_CAP_SPLICE_READ;
  // Open neither empties a file nor drops its setuid bit.
  connection->want &= ~(FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_HANDLE_KILLPRIV);
  // Or the kernel lets only one lookup at a time into a folder. libfuse passes this on from version 3.17.
  connection->want |= connection->capable & FUSE_CAP_PARALLEL_DIROPS;
  // libfuse insists on being told again. The kernel takes the size of its read-ahead's steps from max_write.
  connection->max_read = fs.max_read;
  if (fs.max_read != 0) connection->max_write = std::min(connection->max_write, fs.max_read);
  connection->max_background = kMaxBackgroundRequests;
  connection->congestion_threshold = kMaxBackgroundRequests;
  try {
    fs.on_serving();
  } catch (const std::exception& error) {
    LogError(error.what());
    fuse_session_exit(fs.session);
  }
}

std::string EscapeOption(std::string_view value) {
  std::string escaped;
  for (const char c : value) escaped += c == ',' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return escaped;
}

}  // namespace

Session::Session() : fs_(std::make_unique<Filesystem>()), session_(nullptr, fuse_session_destroy) {}

Result<std::unique_ptr<Session>> Session::Create(const std::string& source_name,
                                                 const std::vector<std::string>& options,
                                                 const Ownership& ownership, bool writable) {
  fuse_set_log_func(OnLibraryMessage);
  fuse_lowlevel_ops operations{};
  operations.init = Initialise;
  AddLookupOperations(operations);
  AddReaddirOperations(operations);
  AddReadOperations(operations);
  AddIoctlOperation(operations);
  if (writable) {
    AddScratchNameOperations(operations);
    AddScratchContentOperations(operations);
  }

  std::vector<std::string> words = {"feedfs",
                                    "-ofsname=" + EscapeOption(Printable(source_name).substr(0, 1024))};
  std::optional<uint64_t> max_read;
  for (const std::string& option : options) {
    for (const std::string_view each : Split(option, ',')) {
      if (const auto [name, value] = SplitAt(each, '='); name == "max_read")
        max_read = ParseUnsigned(value).value_or(0);
    }
    words.push_back("-o" + option);
  }
  if (max_read && (*max_read < 4 * kKiB || *max_read > kGiB))
    return InvalidError("-o max_read takes a number of bytes from 4096 to 1073741824");
  if (!writable) words.emplace_back("-oro");
  words.emplace_back("-odefault_permissions,subtype=feedfs");  // Last, so that they hold.
  std::vector<char*> pointers;
  pointers.reserve(words.size());
  for (std::string& word : words) pointers.push_back(word.data());
  fuse_args arguments = FUSE_ARGS_INIT(static_cast<int>(pointers.size()), pointers.data());

  std::unique_ptr<Session> session(new Session());
  session->fs_->max_read = max_read.value_or(0);
  session->fs_->ownership = ownership;
  session->fs_->allows_others =
      std::ranges::any_of(options, [](const std::string& option) { return Has(option, "allow_other"); });
  const std::string said = ComplaintsOf([&] {
    session->session_.reset(fuse_session_new(&arguments, &operations, sizeof operations, session->fs_.get()));
  });
  fuse_opt_free_args(&arguments);
  if (session->session_ == nullptr) {
    return InvalidError(  // A value may be a secret.
        (!Has(said, '=') ? said : said.substr(0, said.find('=')) + "'") +
        "; -o takes feedfs's flags, as in cache-size=50G, and the kernel's options, such as noexec");
  }
  return session;
}

void Session::UseScratch(std::unique_ptr<Scratch> scratch) { fs_->scratch = std::move(scratch); }

Status Session::Mount(const std::string& point, Dataset& dataset) {
  fs_->dataset = &dataset;
  fs_->session = session_.get();
  int error = 0;  // EAGAIN is from the fork for fusermount3.
  const std::string said = ComplaintsOf([&] {
    mounted_ = fuse_set_signal_handlers(session_.get()) == 0 &&
               fuse_session_mount(session_.get(), point.c_str()) == 0;
    error = errno;
  });
  if (mounted_) {
    mount_ = MountHolding(point);
    return {};
  }
  if (error == EAGAIN) return IoError(kNoThread);
  return IoError(
      "cannot mount on {}{}{}; in a container, start it with --cap-add SYS_ADMIN "
      "--security-opt apparmor=unconfined",
      point, said.empty() ? "" : ": ", said);
}

Status Session::Run(std::function<void()> on_serving) {
  fs_->on_serving = std::move(on_serving);
  fs_->reads.Start();
  fs_->page_cache->Attach(session_.get());
  if (fs_->dataset->root()->prefetcher.NeedsOpens()) fs_->busy_poll.Enable(fuse_session_fd(session_.get()));
  return RequestLoop(session_.get()).Run();
}

Session::~Session() {
  fs_->reads.Stop();
  fs_->page_cache->Attach(nullptr);
  // libfuse unmounts by path, and after a lazy unmount that may be another daemon's.
  const std::optional<MountEntry> there = mount_ ? MountHolding(mount_->point) : std::nullopt;
  if (mounted_ && (!there || there->device == mount_->device)) fuse_session_unmount(session_.get());
  if (fs_->dataset != nullptr) fuse_remove_signal_handlers(session_.get());
}

ErrorLog::Summary Session::errors() const { return fs_->errors.summary(); }
void Session::ForgetView(const std::string& name) const {
  fuse_lowlevel_notify_inval_entry(session_.get(), kViewsInode, name.c_str(), name.size());
}
StallReport Session::stalls() const { return fs_->reads.stalls(); }
std::string Session::scratch_directory() const { return fs_->scratch ? fs_->scratch->directory() : ""; }
size_t Session::open_reads() const { return fs_->reads.size(); }

}  // namespace feedfs
