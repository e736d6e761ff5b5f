#include <sys/mman.h>
#include <ucontext.h>

#include <exception>

#include "sys/fail.h"
#include "wherry/module.h"

namespace wherry {
namespace {

constexpr std::size_t kHostRoom = std::size_t{1} << 20;

// Wide, so that a large frame cannot step over it.
constexpr std::size_t kGuardSize = std::size_t{1} << 20;

// A process has one guest, and makecontext passes no pointers.
char* guard = nullptr;
std::function<void()> job;

}  // namespace

// The main thread's stack is only as deep as containerd's limit happens to be, and a thread would count against the
// container's pids.
Outcome on_guest_stack(const Options& options, const std::function<Outcome()>& guest) {
  const std::size_t size = options.stack_size.bytes + kHostRoom;
  void* mapping = ::mmap(nullptr, kGuardSize + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) fail_errno("reserve the guest's stack");
  guard = static_cast<char*>(mapping);
  char* const stack = guard + kGuardSize;
  check(::mprotect(stack, size, PROT_READ | PROT_WRITE), "reserve the guest's stack");
  ::madvise(stack, size, MADV_NOHUGEPAGE);  // Or the first call would cost 2 MiB.

  Outcome outcome;
  std::exception_ptr failure;
  job = [&] {
    try {
      outcome = guest();
    } catch (...) {
      failure = std::current_exception();
    }
  };
  ucontext_t caller{};
  ucontext_t callee{};
  check(::getcontext(&callee), "prepare the guest's stack");
  callee.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = size};
  callee.uc_link = &caller;
  ::makecontext(&callee, [] { job(); }, 0);
  check(::swapcontext(&caller, &callee), "enter the guest's stack");
  if (failure) std::rethrow_exception(failure);
  return outcome;
}

bool is_past_guest_stack(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(guard) < kGuardSize &&
         guard != nullptr;
}

}  // namespace wherry
