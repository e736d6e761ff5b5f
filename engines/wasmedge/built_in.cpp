#include "built_in.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>

#include "imports.h"
#include "wherry/guest_log.h"

namespace wherry::wasmedge {
namespace {

GuestMemory memory_of(const WasmEdge_CallingFrameContext* frame) {
  constexpr std::size_t kPageSize = 65536;
  WasmEdge_MemoryInstanceContext* memory = WasmEdge_CallingFrameGetMemoryInstance(frame, 0);
  if (memory == nullptr) return {};
  return {WasmEdge_MemoryInstanceGetPointer(memory, 0, 0), WasmEdge_MemoryInstanceGetPageSize(memory) * kPageSize};
}

WasmEdge_Result call_wasi(void* data, const WasmEdge_CallingFrameContext* frame, const WasmEdge_Value* values,
                          WasmEdge_Value* result) {
  const WasiFunction& function = *static_cast<const WasiFunction*>(data);
  std::array<std::uint64_t, WasiFunction::kMostParameters> arguments{};
  std::transform(values, values + function.parameters().size(), arguments.begin(), WasmEdge_ValueGetI64);
  *result = WasmEdge_ValueGenI32(static_cast<std::int32_t>(function.call(memory_of(frame), arguments.data())));
  return WasmEdge_Result_Success;
}

// log(level, context, context length, message, message length). WasmEdge's own comes only together with every plugin
// in its default folders, and writes to any file that a guest names, whatever the preopens.
WasmEdge_Result write_log(void* /*data*/, const WasmEdge_CallingFrameContext* frame, const WasmEdge_Value* arguments,
                          WasmEdge_Value* /*results*/) {
  const auto number = [&](int index) { return static_cast<std::uint32_t>(WasmEdge_ValueGetI32(arguments[index])); };
  const WasmEdge_MemoryInstanceContext* memory = WasmEdge_CallingFrameGetMemoryInstance(frame, 0);
  const std::uint8_t* context = WasmEdge_MemoryInstanceGetPointerConst(memory, number(1), number(2));
  const std::uint8_t* message = WasmEdge_MemoryInstanceGetPointerConst(memory, number(3), number(4));
  if (context == nullptr || message == nullptr || number(0) >= kGuestLogLevels.size()) return WasmEdge_Result_Fail;

  auto [to_stdout, line] = start_guest_log(number(0), {reinterpret_cast<const char*>(context), number(2)});
  line.append(reinterpret_cast<const char*>(message), number(4)).append("\n");
  FILE* stream = to_stdout ? stdout : stderr;
  std::fwrite(line.data(), 1, line.size(), stream);
  std::fflush(stream);
  return WasmEdge_Result_Success;
}

Instance* make_logging() {
  const std::vector parameters(5, WasmEdge_ValTypeGenI32());
  const Owned<WasmEdge_FunctionTypeContext, WasmEdge_FunctionTypeDelete> type(
      WasmEdge_FunctionTypeCreate(parameters.data(), parameters.size(), nullptr, 0));
  Instance* logging = WasmEdge_ModuleInstanceCreate(lend(kLogging));
  WasmEdge_ModuleInstanceAddFunction(logging, lend("log"),
                                     WasmEdge_FunctionInstanceCreate(type.get(), write_log, nullptr, 0));
  return logging;
}

}  // namespace

bool is_built_in(std::string_view import) { return Wasi::provides(import) || import == kLogging; }

std::vector<Instance*> built_ins_for(const Module& module, Wasi& wasi) {
  std::vector<Instance*> instances{make_logging()};
  std::map<std::string_view, Instance*> by_name;
  for (const WasmEdge_ImportTypeContext* import : imports_of(module)) {
    const std::string_view from = view(WasmEdge_ImportTypeGetModuleName(import));
    const std::string_view name = view(WasmEdge_ImportTypeGetExternalName(import));
    const WasmEdge_FunctionTypeContext* type = WasmEdge_ImportTypeGetFunctionType(module.get(), import);
    if (type == nullptr || !Wasi::provides(from)) continue;
    Instance*& instance = by_name[from];
    if (instance == nullptr) instance = instances.emplace_back(WasmEdge_ModuleInstanceCreate(lend(from)));

    const WasiFunction& function = wasi.bind(from, name, WasmEdge_FunctionTypeGetParametersLength(type));
    WasmEdge_ModuleInstanceAddFunction(
        instance, lend(name),
        WasmEdge_FunctionInstanceCreate(type, call_wasi, const_cast<WasiFunction*>(&function), 0));
  }
  return instances;
}

}  // namespace wherry::wasmedge
