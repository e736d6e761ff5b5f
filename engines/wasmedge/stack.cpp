#include "stack.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <csignal>

#include "wherry/module.h"
#include "wherry/system.h"

namespace wherry::wasmedge {
namespace {

constexpr std::size_t kSignalStackSize = std::size_t{256} << 10;

// The interpreter spends 16 bytes on any value and 56 on a call, some four times what native code does.
constexpr std::uint64_t kInterpreterStackFactor = 4;

bool is_armed = false;
void (*wasmedge_fault_handler)(int, siginfo_t*, void*) = nullptr;

void on_fault(int signal, siginfo_t* info, void* context) {
  if (is_past_guest_stack(info->si_addr)) end_guest(Trap{"wasm trap: call stack exhausted"});
  wasmedge_fault_handler(signal, info, context);
}

}  // namespace

void trap_on_stack_overflow(const Options& options) {
  // Only our own build has this; `wherry doctor` warns of the others.
  if (void* set_limit = ::dlsym(RTLD_DEFAULT, "WasmEdge_WherrySetStackLimit")) {
    reinterpret_cast<void (*)(std::uint64_t)>(set_limit)(options.stack_size.bytes * kInterpreterStackFactor);
  }
  void* memory = ::mmap(nullptr, kSignalStackSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const stack_t stack{.ss_sp = memory, .ss_flags = 0, .ss_size = kSignalStackSize};
  check_call(memory == MAP_FAILED ? -1 : ::sigaltstack(&stack, nullptr), "make a signal stack");
  is_armed = true;
}

}  // namespace wherry::wasmedge

// WasmEdge sets its handler as it enters compiled code, and would run it on the very stack that has overflowed. It has
// no hook for that, so this takes the place of the C library's function. If WasmEdge stopped calling it, endless
// recursion would end with 139 instead of a trap, which a test watches for.
extern "C" int sigaction(int signal, const struct sigaction* action, struct sigaction* previous) noexcept {
  using namespace wherry::wasmedge;
  static auto* const next = reinterpret_cast<decltype(sigaction)*>(::dlsym(RTLD_NEXT, "sigaction"));
  const bool sets_fault_handler = signal == SIGSEGV && action != nullptr && (action->sa_flags & SA_SIGINFO) != 0;
  if (!is_armed || !sets_fault_handler || action->sa_sigaction == on_fault) return next(signal, action, previous);
  wasmedge_fault_handler = action->sa_sigaction;
  struct sigaction replacement = *action;
  replacement.sa_sigaction = on_fault;
  replacement.sa_flags |= SA_ONSTACK;
  return next(signal, &replacement, previous);
}
