#include "wasi.h"

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include "files.h"
#include "interpose.h"
#include "read_only.h"

namespace wherry::wasmedge {
namespace {

constexpr std::string_view kLogging = "wasi:logging/logging";

std::string mapping_of(const Preopen& preopen) {
  const std::string operation = "preopen " + preopen.path + ": ";
  if (preopen.path.find(':') != std::string::npos) {
    throw Error(Code::InvalidArgument, operation + "WasmEdge takes no colon in a path");
  }
  if (::access((preopen.path + "/").c_str(), R_OK) != 0) throw Error(Code::NotFound, operation + last_error());
  return preopen.path + ":" + preopen.path + (preopen.read_only ? ":readonly" : "");
}

// log(level, context, context length, message, message length)
WasmEdge_Result write_log(void* /*data*/, const WasmEdge_CallingFrameContext* frame, const WasmEdge_Value* arguments,
                          WasmEdge_Value* /*results*/) {
  constexpr std::array<std::string_view, 6> kLevels{"trace", "debug", "info", "warning", "error", "critical"};
  const auto number = [&](int index) { return static_cast<std::uint32_t>(WasmEdge_ValueGetI32(arguments[index])); };
  const WasmEdge_MemoryInstanceContext* memory = WasmEdge_CallingFrameGetMemoryInstance(frame, 0);
  const std::uint8_t* context = WasmEdge_MemoryInstanceGetPointerConst(memory, number(1), number(2));
  const std::uint8_t* message = WasmEdge_MemoryInstanceGetPointerConst(memory, number(3), number(4));
  if (context == nullptr || message == nullptr || number(0) >= kLevels.size()) return WasmEdge_Result_Fail;

  const std::string_view where(reinterpret_cast<const char*>(context), number(2));
  const bool to_stdout = where.empty() || where == "stdout";
  std::string line = "[" + std::string(kLevels.at(number(0))) + "] ";
  if (!to_stdout && where != "stderr") line.append(where).append(": ");
  line.append(reinterpret_cast<const char*>(message), number(4)).append("\n");
  FILE* stream = to_stdout ? stdout : stderr;
  std::fwrite(line.data(), 1, line.size(), stream);
  std::fflush(stream);
  return WasmEdge_Result_Success;
}

}  // namespace

bool is_built_in(std::string_view import) { return import == "wasi_snapshot_preview1" || import == kLogging; }

Instance* make_wasi(const RuntimeContext& context, WasmEdge_ExecutorContext* executor) {
  const std::vector<Preopen>& preopens = context.options().preopens;
  std::vector<std::string> mappings(preopens.size());
  std::transform(preopens.begin(), preopens.end(), mappings.begin(), mapping_of);
  const auto count = [](const auto& list) { return static_cast<std::uint32_t>(list.size()); };
  Instance* wasi = WasmEdge_ModuleInstanceCreateWASI(c_strings(context.args()).data(), count(context.args()),
                                                     c_strings(context.envs()).data(), count(context.envs()),
                                                     c_strings(mappings).data(), count(mappings));
  if (std::any_of(preopens.begin(), preopens.end(), [](const Preopen& preopen) { return preopen.read_only; })) {
    enforce_read_only(wasi, executor, preopens.size());
  }
  return wasi;
}

// WasmEdge's own wasi_logging comes only together with every plugin in its default folders, and writes to any file
// that a guest names, whatever the preopens.
Instance* make_logging() {
  std::array<WasmEdge_ValType, 5> parameters{};
  parameters.fill(WasmEdge_ValTypeGenI32());
  const Owned<WasmEdge_FunctionTypeContext, WasmEdge_FunctionTypeDelete> type(
      WasmEdge_FunctionTypeCreate(parameters.data(), parameters.size(), nullptr, 0));
  Instance* logging = WasmEdge_ModuleInstanceCreate(lend(kLogging));
  WasmEdge_ModuleInstanceAddFunction(logging, lend("log"),
                                     WasmEdge_FunctionInstanceCreate(type.get(), write_log, nullptr, 0));
  return logging;
}

}  // namespace wherry::wasmedge

// Thawing a paused container interrupts epoll_wait, and WasmEdge would end the guest's sleep with an error. It waits
// without a timeout, on timers of its own, so the wait can simply go on.
extern "C" int epoll_wait(int epoll, epoll_event* events, int capacity, int timeout) {
  static auto* const next = wherry::wasmedge::original<decltype(epoll_wait)>("epoll_wait");
  if (timeout >= 0) return next(epoll, events, capacity, timeout);
  return static_cast<int>(TEMP_FAILURE_RETRY(next(epoll, events, capacity, timeout)));
}
