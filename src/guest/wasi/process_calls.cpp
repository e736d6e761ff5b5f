// Arguments, the environment, clocks, randomness and exiting.
#include <sched.h>
#include <sys/random.h>

#include "guest/wasi/call.h"
#include "guest/wasi/clocks.h"
#include "wherry/system.h"

namespace wherry::wasi {
namespace {

using Strings = const std::vector<std::string>& (RuntimeContext::*)() const;

template <Strings List>
Errno strings_sizes_get(Call& call, u32 count_at, u32 size_at) {
  u32 size = 0;
  for (const std::string& item : (call.context.*List)()) size += item.size() + 1;
  call.memory.slot<u32>(count_at).set((call.context.*List)().size());
  call.memory.slot<u32>(size_at).set(size);
  return 0;
}

template <Strings List>
Errno strings_get(Call& call, u32 pointers_at, u32 text_at) {
  u32 index = 0;
  for (const std::string& item : (call.context.*List)()) {
    call.memory.slot<u32>(pointers_at, index++).set(text_at);
    std::memcpy(call.memory.bytes(text_at, item.size() + 1).data(), item.c_str(), item.size() + 1);
    text_at += item.size() + 1;
  }
  return 0;
}

Errno clock_res_get(Call& call, u32 id, u32 result_at) {
  timespec resolution{};
  if (::clock_getres(clock_of(id), &resolution) != 0) return errno;
  call.memory.slot<u64>(result_at).set(nanoseconds_of(resolution));
  return 0;
}

Errno clock_time_get(Call& call, u32 id, u64 /*precision*/, u32 result_at) {
  call.memory.slot<u64>(result_at).set(now(clock_of(id)));
  return 0;
}

Errno random_get(Call& call, u32 at, u32 size) {
  for (std::span<std::uint8_t> rest = call.memory.bytes(at, size); !rest.empty();) {
    const ssize_t filled = TEMP_FAILURE_RETRY(::getrandom(rest.data(), rest.size(), 0));
    if (filled < 0) return errno;
    rest = rest.subspan(filled);
  }
  return 0;
}

Errno proc_exit(Call& /*call*/, u32 code) { end_guest(Exit{static_cast<int>(code)}); }

Errno proc_raise(Call& /*call*/, u32 /*signal*/) { return ENOTSUP; }

Errno yield(Call& /*call*/) { return errno_of(::sched_yield()); }

constexpr Row without_result(Row function) {
  function.returns = false;
  return function;
}

constexpr std::array kRows{
    row<strings_sizes_get<&RuntimeContext::args>>("args_sizes_get"),
    row<strings_get<&RuntimeContext::args>>("args_get"),
    row<strings_sizes_get<&RuntimeContext::envs>>("environ_sizes_get"),
    row<strings_get<&RuntimeContext::envs>>("environ_get"),
    row<clock_res_get>("clock_res_get"),
    row<clock_time_get>("clock_time_get"),
    row<random_get>("random_get"),
    without_result(row<proc_exit>("proc_exit")),
    row<proc_raise>("proc_raise"),
    row<yield>("sched_yield"),
};

}  // namespace

std::span<const Row> process_calls() { return kRows; }

}  // namespace wherry::wasi
