#include "base/fault_guard.h"

#include <csetjmp>
#include <csignal>

namespace feedfs {
namespace {

thread_local sigjmp_buf* volatile way_back = nullptr;
struct sigaction before_bus_error;
struct sigaction before_segmentation_fault;

void OnFault(int signal, siginfo_t* info, void* context) {
  const bool sent = info->si_code <= 0;
  if (!sent && way_back != nullptr) {
    // The jump does not restore the mask, since saving it would cost every call a system call.
    pthread_sigmask(SIG_SETMASK, &static_cast<ucontext_t*>(context)->uc_sigmask, nullptr);
    AbandonGuardedCall();
  }
  // On return the fault happens again, for whoever would have had it.
  sigaction(signal, signal == SIGBUS ? &before_bus_error : &before_segmentation_fault, nullptr);
  if (sent) (void)raise(signal);
}

bool InstallFaultHandler() {
  struct sigaction action {};
  action.sa_sigaction = OnFault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  return sigaction(SIGBUS, &action, &before_bus_error) == 0 &&
         sigaction(SIGSEGV, &action, &before_segmentation_fault) == 0;
}

}  // namespace

// NOLINTBEGIN(cert-err52-cpp,modernize-avoid-setjmp-longjmp): no exception can leave a signal handler.
bool RunGuarded(void (*call)(void*), void* argument) {
  [[maybe_unused]] static const bool installed = InstallFaultHandler();
  sigjmp_buf here;
  if (sigsetjmp(here, 0) != 0) {
    way_back = nullptr;
    return false;
  }
  way_back = &here;
  call(argument);
  way_back = nullptr;
  return true;
}

void AbandonGuardedCall() {
  if (way_back != nullptr) siglongjmp(*way_back, 1);
}
// NOLINTEND(cert-err52-cpp,modernize-avoid-setjmp-longjmp)

}  // namespace feedfs
