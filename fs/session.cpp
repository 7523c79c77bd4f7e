#include "fs/session.h"

#include <fcntl.h>
#include <unistd.h>

#include <fmt/ranges.h>
#include <algorithm>
#include <array>
#include <cstdio>

#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "fs/dying_process.h"
#include "fs/filesystem.h"
#include "fs/fusermount.h"
#include "fs/mount_point.h"
#include "fs/own_namespace.h"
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
  fs.may_skip_opens = opens_are_optional && fs.is_read_only;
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
}

std::string EscapeOption(std::string_view value) {
  std::string escaped;
  for (const char c : value) escaped += c == ',' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return escaped;
}

// Of libfuse's arguments, those that are not for the library alone.
std::string OptionsForFusermount(std::span<const std::string> words) {
  std::vector<std::string_view> options;
  for (const std::string& word : words) {
    const std::string_view option = std::string_view(word).substr(2);
    if (option != "debug") options.push_back(option == "allow_root" ? "allow_other" : option);
  }
  return fmt::to_string(fmt::join(options, ","));
}

// Each name that is looked up from now on leads to the current snapshot.
void ForgetEarlierRoots(Filesystem& fs) {
  for (const std::shared_ptr<Tree>& tree : fs.dataset->views().Opened()) {
    if (tree->view_name.empty()) fs.names.ForgetTop(tree->catalog);
  }
  fs.names.ForgetTop(fs.dataset->catalog());
}

bool KernelHas(Filesystem& fs, MountedViews::Retired& tree) {
  if (tree.to_forget) fs.names.ForgetNoted(tree.slot);
  if (!tree.is_root) {
    if (tree.to_forget) fs.names.ForgetBelow(tree.slot, tree.open->catalog, tree.open->catalog.root());
    return fs.names.Has(InodeOf(tree.slot, kRootEntry));
  }
  // No name leads to its top entries any more, so one that has gone stays away.
  const Catalog& catalog = tree.open->catalog;
  bool has_any = false;
  const Status walked = catalog.ForEachChild(catalog.root(), tree.first_held, [&](const Entry& top) {
    const bool has = fs.names.Has(InodeOf(tree.slot, top.id));
    if (has && tree.to_forget) fs.names.ForgetBelow(tree.slot, catalog, top);
    has_any |= has;
    if (!has_any) tree.first_held = top.end;
    return !has_any || tree.to_forget;
  });
  return has_any || !walked.ok() || fs.folders->IsListing(tree.slot);
}

}  // namespace

Session::Session(Handover& handover)
    : handover_(handover), fs_(std::make_unique<Filesystem>()), session_(nullptr, fuse_session_destroy) {}

Result<std::unique_ptr<Session>> Session::Create(const std::string& source_name,
                                                 const std::vector<std::string>& options,
                                                 const Ownership& ownership, bool writable,
                                                 Handover& handover) {
  fuse_set_log_func(OnLibraryMessage);
  fuse_lowlevel_ops operations{};
  operations.init = Initialise;
  AddLookupOperations(operations);
  AddReaddirOperations(operations);
  AddReadOperations(operations);
  AddIoctlOperation(operations);
  AddRefusalsOfChanges(operations);
  if (writable) {
    AddScratchNameOperations(operations);
    AddScratchContentOperations(operations);
  }

  std::vector<std::string> words = {"feedfs",
                                    "-ofsname=" + EscapeOption(Printable(source_name).substr(0, 1024))};
  std::optional<uint64_t> max_read;
  bool says_read_only = false;
  for (const std::string& option : options) {
    if (option == "auto_unmount") {
      LogWarning(
          "-o auto_unmount is left out, since a mount outlives its serving process; 'feedfs run' unmounts by "
          "itself");
      continue;
    }
    for (const std::string_view each : Split(option, ',')) {
      if (const auto [name, value] = SplitAt(each, '='); name == "max_read")
        max_read = ParseUnsigned(value).value_or(0);
      says_read_only |= each == "ro";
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

  std::unique_ptr<Session> session(new Session(handover));
  session->fusermount_options_ = OptionsForFusermount(std::span(words).subspan(1));
  session->fs_->is_read_only = says_read_only && !writable;
  session->fs_->errors.Resume(handover);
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
  FEEDFS_ASSIGN(fs_->journal, Journal::Open(handover_, RequestLoop::MostThreads()));
  fs_->folders = std::make_unique<OpenFolders>(handover_);
  fs_->dataset = &dataset;
  point_ = point;
  const bool is_ours = !DescriptorNamedBy(point);
  fs_->is_read_only |= is_ours && !fs_->scratch;
  HandoverItem* const inherited = handover_.Inherited(kDeviceKey);
  Fd opened = inherited != nullptr ? std::move(inherited->file) : Fd();
  if (inherited == nullptr && is_ours && !HasRightToMount()) {
    FEEDFS_ASSIGN(const std::string fusermount, FindFusermount());
    FEEDFS_ASSIGN(opened, MountWithFusermount(fusermount, point, fusermount_options_));
  }
  // libfuse takes over a descriptor that is named so.
  const std::string target =
      opened.valid() ? fmt::format("/dev/fd/{}", fcntl(opened.get(), F_DUPFD_CLOEXEC, 0)) : point;
  bool mounted = false;
  const std::string said = ComplaintsOf([&] {
    mounted = fuse_set_signal_handlers(session_.get()) == 0 &&
              fuse_session_mount(session_.get(), target.c_str()) == 0;
  });
  if (!mounted) {
    return IoError(
        "cannot mount on {}{}{}; in a container, start it with --cap-add SYS_ADMIN "
        "--security-opt apparmor=unconfined",
        point, said.empty() ? "" : ": ", said);
  }
  if (inherited != nullptr) {
    device_number_ = inherited->bytes;
    return {};
  }
  if (is_ours) {
    const std::optional<MountEntry> entry = MountHolding(point);
    if (!entry || !entry->is_feedfs()) {
      (void)Unmount(point, true);
      return IoError("the mount is not in /proc/self/mountinfo; is /proc mounted?");
    }
    device_number_ = entry->device;
  }
  handover_.Put(kDeviceKey, device_number_, device());
  return {};
}

Status Session::Run(const Hooks& hooks) {
  Filesystem& fs = *fs_;
  fs.control_address = hooks.control_address;
  // The requests' process ids are those of whoever has mounted.
  fs.reads.Start(!DescriptorNamedBy(point_) && HasOwnProc());
  fs.page_cache->Attach(session_.get());
  FEEDFS_TRY(TakeUpConnection(session_.get(), *fs.journal, handover_));
  if (fs.dataset->root()->prefetcher.NeedsOpens()) fs.busy_poll.Enable(device());
  RequestLoop loop(session_.get(), *fs.journal, fs.scratch != nullptr);
  fs.names.Attach(session_.get());
  // Unlike forgetting by name, it waits for no request.
  if (fs.dataset->has_new_root()) fs.names.ExpireAll();
  FEEDFS_TRY(loop.Start());
  const auto begin = [&] {
    if (fs.dataset->has_new_root()) ForgetEarlierRoots(fs);
    for (const std::string& name : fs.dataset->new_views()) ForgetView(name);
    if (!fs.names.is_attached()) return;
    fs.dataset->views().AskKernelWith(std::bind_front(KernelHas, std::ref(fs)));
    fs.dataset->NoteShown(handover_);
    hooks.on_serving();
  };
  const bool has_news = fs.dataset->has_new_root() || !fs.dataset->new_views().empty();
  std::thread forgetting = has_news ? StartThread("feedfs-names", begin) : std::thread();
  if (!forgetting.joinable()) begin();
  const LineSocket& supervisor = handover_.supervisor();
  while (loop.LookOn(supervisor.has_ended() ? -1 : supervisor.socket().get()) &&
         hooks.on_pulse(loop.IsStuck())) {
  }
  // While the loop still answers the requests that they may be waiting for.
  fs.names.Detach();
  if (forgetting.joinable()) forgetting.join();
  return loop.status();
}

void Session::Release() {
  fs_->reads.Stop();
  fs_->reads.Abandon();
  fs_->page_cache->Attach(nullptr);
}

Session::~Session() {
  fs_->reads.Stop();
  fs_->page_cache->Attach(nullptr);
  if (fs_->dataset != nullptr) fuse_remove_signal_handlers(session_.get());
}

int Session::device() const { return fuse_session_fd(session_.get()); }
ErrorLog::Summary Session::errors() const { return fs_->errors.summary(); }
void Session::ForgetView(const std::string& name) const { fs_->names.Forget(kViewsInode, name); }
StallReport Session::stalls() const { return fs_->reads.stalls(); }
std::string Session::scratch_directory() const { return fs_->scratch ? fs_->scratch->directory() : ""; }
size_t Session::open_reads() const { return fs_->reads.size(); }

}  // namespace feedfs
