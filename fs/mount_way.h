// How this user can mount a FUSE filesystem.
#pragma once

#include <string>

#include "base/status.h"

namespace feedfs {

struct MountWay {
  // The first that this machine allows. The failure says what to ask its administrator for.
  static Result<MountWay> Find();
  std::string Describe() const;

  enum Kind { kPrivilege, kFusermount, kOwnNamespace } kind = kPrivilege;
  std::string fusermount;
  Status no_fusermount;  // Why it has come to a namespace.
};

bool MayAllowOthers();

}  // namespace feedfs
