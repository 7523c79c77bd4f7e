// Turns a crash in C code that walks a damaged or truncated mapping into a return value.
#pragma once

namespace feedfs {

// Returns false if `call` raised SIGBUS or SIGSEGV, or called AbandonGuardedCall. It is then left where it
// stood, so it must own nothing. A fault anywhere else has its usual effect.
bool RunGuarded(void (*call)(void*), void* argument);
template <typename Call>
bool RunGuarded(Call call) {
  return RunGuarded([](void* pointer) { (*static_cast<Call*>(pointer))(); }, &call);
}

// Returns only if this thread is in no guarded call.
void AbandonGuardedCall();

}  // namespace feedfs
