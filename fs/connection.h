// The kernel's end of a mount, as a process takes it up: anew, or from a predecessor that left requests
// unanswered.
#pragma once

#include "fs/fuse_api.h"
#include "fs/journal.h"

namespace feedfs {

// Has libfuse serve `request`, which stays where it is until that returns.
void Dispatch(fuse_session* session, std::span<char> request, bool is_repeated = false);
// These two are for the operation that this thread is serving.
const fuse_in_header& CurrentRequest();
// Whether a predecessor had it too, and so may have carried it out.
bool IsRepeatedRequest();

// Serves INIT, and then what is left in the journal. No other thread serves yet. Requests that may be slow
// stay on their desks, for threads of their own.
Status TakeUpConnection(fuse_session* session, Journal& journal, Handover& handover);

// A message that is only a header: a reply, or with no `unique` a notification. False if the kernel refuses
// it.
bool SendHeader(fuse_session* session, uint64_t unique, int code);

}  // namespace feedfs
