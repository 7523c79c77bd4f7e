#include "cli/ownership_flags.h"

#include <grp.h>
#include <pwd.h>

#include "base/text.h"

namespace feedfs {

Result<uid_t> ParseUser(const std::string& text) {
  if (const uint64_t id = ParseUnsigned(text).value_or(UINT32_MAX); id < UINT32_MAX)
    return static_cast<uid_t>(id);
  if (const passwd* user = getpwnam(text.c_str())) return user->pw_uid;
  return InvalidError("there is no user '" + text + "'; give a name or a number, as 'id' prints them");
}

Result<gid_t> ParseGroup(const std::string& text) {
  if (const uint64_t id = ParseUnsigned(text).value_or(UINT32_MAX); id < UINT32_MAX)
    return static_cast<gid_t>(id);
  if (const group* found = getgrnam(text.c_str())) return found->gr_gid;
  return InvalidError("there is no group '" + text + "'; give a name or a number, as 'id' prints them");
}

Result<mode_t> ParseMode(const std::string& text) {
  if (const uint64_t mode = ParseUnsigned(text, 8).value_or(UINT32_MAX); mode <= 0777)
    return static_cast<mode_t>(mode);
  return InvalidError("it must be an octal number of up to 777, as for chmod; in Python, 0o640 or '640'");
}

}  // namespace feedfs
