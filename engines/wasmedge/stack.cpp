#include "stack.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <csetjmp>
#include <csignal>
#include <cstdint>

#include "files.h"
#include "interpose.h"

namespace wherry::wasmedge {
namespace {

constexpr std::size_t kSignalStackSize = std::size_t{256} << 10;

// How far below its limit a large frame may touch the stack. The kernel maps nothing there.
constexpr std::uintptr_t kGuardGap = std::uintptr_t{1} << 20;

// The interpreter's stacks are vectors that double, so endless recursion soon asks for this much at once. Below it
// there is room for about 500,000 calls and a million values.
constexpr std::size_t kInterpreterStackLimit = std::size_t{32} << 20;

// An array of the GC proposal is allocated in the same way, at 16 bytes an element.
constexpr std::size_t kInterpreterArrayLimit = std::size_t{1} << 30;

struct Guard {
  sigjmp_buf escape;
  std::size_t allocation_limit;
  std::uintptr_t stack_top;
  std::uintptr_t stack_size;
};

thread_local Guard* guard = nullptr;
void (*wasmedge_fault_handler)(int, siginfo_t*, void*) = nullptr;

void on_fault(int signal, siginfo_t* info, void* context) {
  if (guard != nullptr) {
    const std::uintptr_t depth = guard->stack_top - reinterpret_cast<std::uintptr_t>(info->si_addr);
    if (depth < guard->stack_size + kGuardGap) ::siglongjmp(guard->escape, 1);
  }
  wasmedge_fault_handler(signal, info, context);
}

bool in_wasmedge(const void* code) {
  Dl_info library{};
  return ::dladdr(code, &library) != 0 && std::string_view(library.dli_fname).ends_with("/libwasmedge.so.0");
}

std::size_t allocation_limit_for(const Program& program) {
  if (program.mode == Mode::Compiled) return SIZE_MAX;
  return program.uses_gc ? kInterpreterArrayLimit : kInterpreterStackLimit;
}

void add_signal_stack() {
  void* memory = ::mmap(nullptr, kSignalStackSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const stack_t stack{.ss_sp = memory, .ss_flags = 0, .ss_size = kSignalStackSize};
  check_call(memory == MAP_FAILED ? -1 : ::sigaltstack(&stack, nullptr), "make a signal stack");
}

// A container may have no limit, and then the stack would grow like the interpreter's.
std::uintptr_t limited_stack_size() {
  rlimit limit{};
  check_call(::getrlimit(RLIMIT_STACK, &limit), "read the stack's limit");
  if (limit.rlim_cur == RLIM_INFINITY) {
    limit.rlim_cur = kInterpreterStackLimit;
    check_call(::setrlimit(RLIMIT_STACK, &limit), "limit the stack");
  }
  return limit.rlim_cur;
}

}  // namespace

Outcome with_stack_limit(const Program& program, const std::function<Outcome()>& guest) {
  add_signal_stack();
  Guard active{.escape = {},
               .allocation_limit = allocation_limit_for(program),
               .stack_top = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)),
               .stack_size = limited_stack_size()};
  const Owned<Guard, [](Guard*) { guard = nullptr; }> disarm(&active);
  if (sigsetjmp(active.escape, 1) != 0) return Trap{"wasm trap: call stack exhausted"};
  guard = &active;
  return guest();
}

}  // namespace wherry::wasmedge

// WasmEdge's handler would run on the stack that has overflowed.
extern "C" int sigaction(int signal, const struct sigaction* action, struct sigaction* previous) noexcept {
  using namespace wherry::wasmedge;
  static auto* const next = original<decltype(sigaction)>("sigaction");
  if (signal != SIGSEGV || guard == nullptr || action == nullptr || (action->sa_flags & SA_SIGINFO) == 0 ||
      action->sa_sigaction == on_fault) {
    return next(signal, action, previous);
  }
  wasmedge_fault_handler = action->sa_sigaction;
  struct sigaction replacement = *action;
  replacement.sa_sigaction = on_fault;
  replacement.sa_flags |= SA_ONSTACK;
  return next(signal, &replacement, previous);
}

// NOLINTNEXTLINE(misc-new-delete-overloads,cert-dcl54-cpp): the original allocates, so its delete still matches.
void* operator new(std::size_t size) {
  using namespace wherry::wasmedge;
  static auto* const next = original<void*(std::size_t)>("_Znwm");
  if (guard != nullptr && size >= guard->allocation_limit && in_wasmedge(__builtin_return_address(0))) {
    ::siglongjmp(guard->escape, 1);
  }
  return next(size);
}
