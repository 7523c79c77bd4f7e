#include "fs/mount_way.h"

#include <fcntl.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "fs/fusermount.h"
#include "fs/own_namespace.h"

namespace feedfs {
namespace {

Status CheckDevice() {
  const Result<Fd> device = OpenFile("/dev/fuse", O_RDWR);
  if (device.ok()) return {};
  const std::string container = "in a container, start it with --device /dev/fuse --cap-add SYS_ADMIN";
  if (device.status().code() == Code::kDenied) {
    return DeniedError("this user may not open /dev/fuse; have root run 'chmod 666 /dev/fuse', or, " +
                       container);
  }
  return NotFoundError("/dev/fuse is missing; have root run 'modprobe fuse', or, " + container);
}

}  // namespace

Result<MountWay> MountWay::Find() {
  FEEDFS_TRY(CheckDevice());
  if (HasRightToMount()) return MountWay{kPrivilege};
  const Result<std::string> fusermount = FindFusermount();
  if (fusermount.ok()) return MountWay{kFusermount, *fusermount};
  const Status own = CheckOwnNamespace();
  if (own.ok()) return MountWay{kOwnNamespace, "", fusermount.status()};
  return DeniedError("{}. 'feedfs run' could do without, but {}", fusermount.status().message(),
                     own.message());
}

std::string MountWay::Describe() const {
  if (kind == kPrivilege) return "this user has the right to mount";
  if (kind == kFusermount) return "this user mounts with " + fusermount;
  return no_fusermount.message() +
         ". Without that, 'feedfs run SOURCE MOUNTPOINT -- COMMAND' mounts in a namespace of its own, and "
         "anything else works in a shell started with 'unshare -rm'";
}

bool MayAllowOthers() {
  if (HasRightToMount()) return true;
  const Result<std::string> text = ReadFile("/etc/fuse.conf", kMiB);
  if (!text.ok()) return text.status().code() == Code::kDenied;  // Then only fusermount3 can tell.
  return std::ranges::any_of(Split(*text, '\n'), [](std::string_view line) {
    return Trim(line.substr(0, line.find('#'))) == "user_allow_other";
  });
}

}  // namespace feedfs
