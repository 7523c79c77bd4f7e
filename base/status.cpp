#include "base/status.h"

#include <cerrno>
#include <system_error>

namespace feedfs {

Status ErrnoStatus(int error, std::string_view what) {
  Code code = Code::kIo;
  if (error == ENOENT || error == ENOTDIR) code = Code::kNotFound;
  if (error == EACCES || error == EPERM) code = Code::kDenied;
  if (error == ENOSPC || error == EDQUOT || error == EFBIG) code = Code::kNoSpace;
  return {code, std::string(what) + ": " + std::generic_category().message(error), error};
}

}  // namespace feedfs
