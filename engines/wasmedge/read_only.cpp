#include "read_only.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

namespace wherry::wasmedge {
namespace {

constexpr std::int64_t right(unsigned bit) { return std::int64_t{1} << bit; }
constexpr std::int64_t kWrite = right(6);
constexpr std::int64_t kCreateFile = right(10);
// path_open, fd_readdir, path_readlink, path_filestat_get and fd_filestat_get.
constexpr std::int64_t kReadFolder = right(13) | right(14) | right(15) | right(18) | right(21);
// fd_read, fd_seek, fd_fdstat_set_flags, fd_tell, fd_advise and poll_fd_readwrite.
constexpr std::int64_t kReadFile = right(1) | right(2) | right(3) | right(5) | right(7) | right(27);

constexpr std::int32_t kFirstPreopen = 3;
constexpr std::int32_t kErrnoFault = 21;
constexpr std::int32_t kErrnoNameTooLong = 37;

// The parameters of path_open.
enum : std::uint8_t { kFolder, kLookup, kPath, kPathSize, kFlags, kBase, kInheriting, kFdFlags, kOpened, kParameters };

struct FdStat {
  std::int64_t type_and_flags;
  std::int64_t base;
  std::int64_t inheriting;
};

// WASI functions that the host calls see the memory of their own module, so it is given one page: a result, then a
// path.
constexpr std::uint32_t kScratchSize = 65536;
constexpr std::uint32_t kScratchPath = sizeof(FdStat);

class Wasi {
 public:
  Wasi(Instance* wasi, WasmEdge_ExecutorContext* executor)
      : wasi_(wasi), executor_(executor), path_open_(function("path_open")) {
#if WASMEDGE_VERSION_MAJOR == 0 && WASMEDGE_VERSION_MINOR < 17
    auto* type = WasmEdge_MemoryTypeCreate({.HasMax = true, .Shared = false, .Min = 1, .Max = 1});
#else
    auto* type = WasmEdge_MemoryTypeCreate(WasmEdge_LimitCreateWithMax(1, 1, false, false));
#endif
    WasmEdge_MemoryInstanceContext* memory = WasmEdge_MemoryInstanceCreate(type);
    WasmEdge_MemoryTypeDelete(type);
    scratch_ = WasmEdge_MemoryInstanceGetPointer(memory, 0, kScratchSize);
    if (scratch_ == nullptr) throw Error(Code::ResourceExhausted, "reserve memory for read-only preopens");
    WasmEdge_ModuleInstanceAddMemory(wasi, lend("scratch"), memory);
    WasmEdge_ModuleInstanceAddFunction(
        wasi, lend("path_open"),
        WasmEdge_FunctionInstanceCreate(WasmEdge_FunctionInstanceGetFunctionType(path_open_), on_path_open, this, 0));
  }

  // Rights that are dropped never come back, in the folder or in anything opened from it.
  void narrow_if_read_only(std::int32_t fd) {
    if ((rights_of(fd).base & kCreateFile) != 0) return;
    const std::array arguments{WasmEdge_ValueGenI32(fd), WasmEdge_ValueGenI64(kReadFolder),
                               WasmEdge_ValueGenI64(kReadFolder | kReadFile)};
    if (call(function("fd_fdstat_set_rights"), arguments) != 0) throw Error(Code::Internal, "make a preopen read-only");
  }

 private:
  static WasmEdge_Result on_path_open(void* self, const WasmEdge_CallingFrameContext* frame,
                                      const WasmEdge_Value* arguments, WasmEdge_Value* results) {
    std::array<WasmEdge_Value, kParameters> copy{};
    std::copy_n(arguments, kParameters, copy.begin());
    *results =
        WasmEdge_ValueGenI32(static_cast<Wasi*>(self)->open(WasmEdge_CallingFrameGetMemoryInstance(frame, 0), copy));
    return WasmEdge_Result_Success;
  }

  // Rust and Go ask for nearly every right even to read, and WasmEdge would refuse them. They get those that there are.
  std::int32_t open(WasmEdge_MemoryInstanceContext* memory, std::array<WasmEdge_Value, kParameters> arguments) {
    const auto number = [&](int at) { return static_cast<std::uint32_t>(WasmEdge_ValueGetI32(arguments.at(at))); };
    const std::uint8_t* path = WasmEdge_MemoryInstanceGetPointer(memory, number(kPath), number(kPathSize));
    std::uint8_t* opened = WasmEdge_MemoryInstanceGetPointer(memory, number(kOpened), sizeof(std::int32_t));
    if (path == nullptr || opened == nullptr) return kErrnoFault;
    if (number(kPathSize) > kScratchSize - kScratchPath) return kErrnoNameTooLong;

    const std::int64_t offered = rights_of(WasmEdge_ValueGetI32(arguments[kFolder])).inheriting;
    arguments[kBase] = WasmEdge_ValueGenI64(WasmEdge_ValueGetI64(arguments[kBase]) & (offered | kWrite));
    arguments[kInheriting] = WasmEdge_ValueGenI64(WasmEdge_ValueGetI64(arguments[kInheriting]) & offered);
    std::memmove(scratch_ + kScratchPath, path, number(kPathSize));
    arguments[kPath] = WasmEdge_ValueGenI32(kScratchPath);
    arguments[kOpened] = WasmEdge_ValueGenI32(0);
    const std::int32_t error = call(path_open_, arguments);
    if (error == 0) std::memmove(opened, scratch_, sizeof(std::int32_t));
    return error;
  }

  // None for a bad descriptor.
  FdStat rights_of(std::int32_t fd) {
    FdStat stat{};
    if (call(function("fd_fdstat_get"), std::array{WasmEdge_ValueGenI32(fd), WasmEdge_ValueGenI32(0)}) == 0) {
      std::memcpy(&stat, scratch_, sizeof stat);
    }
    return stat;
  }

  const WasmEdge_FunctionInstanceContext* function(std::string_view name) const {
    return WasmEdge_ModuleInstanceFindFunction(wasi_, lend(name));
  }

  // Returns WASI's errno.
  std::int32_t call(const WasmEdge_FunctionInstanceContext* callee, std::span<const WasmEdge_Value> arguments) {
    WasmEdge_Value error{};
    const WasmEdge_Result result = WasmEdge_ExecutorInvoke(executor_, callee, arguments.data(),
                                                           static_cast<std::uint32_t>(arguments.size()), &error, 1);
    return WasmEdge_ResultOK(result) ? WasmEdge_ValueGetI32(error) : kErrnoFault;
  }

  Instance* wasi_;
  WasmEdge_ExecutorContext* executor_;
  const WasmEdge_FunctionInstanceContext* path_open_;
  std::uint8_t* scratch_ = nullptr;
};

}  // namespace

void enforce_read_only(Instance* wasi, WasmEdge_ExecutorContext* executor, std::size_t preopens) {
  static Wasi guarded(wasi, executor);  // A process has one guest.
  // WasmEdge numbers preopens in no certain order.
  for (std::size_t i = 0; i < preopens; ++i) guarded.narrow_if_read_only(kFirstPreopen + static_cast<std::int32_t>(i));
}

}  // namespace wherry::wasmedge
