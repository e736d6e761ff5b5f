#include "wherry/wasi.h"

#include <sys/socket.h>

#include <deque>
#include <new>

#include "guest/wasi/call.h"
#include "guest/wasi/types.h"
#include "guest/working_directory.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "wherry/listener.h"
#include "wherry/system.h"

namespace wherry {
namespace {

constexpr std::string_view kModule = "wasi_snapshot_preview1";
constexpr std::string_view kUnstableModule = "wasi_unstable";

class BoundFunction final : public WasiFunction {
 public:
  BoundFunction(const wasi::Row& row, const wasi::Call& blank) : row_(row), blank_(blank) {}

  std::span<const ValueType> parameters() const override { return row_.parameters; }
  bool returns_i32() const override { return row_.returns; }

  std::uint32_t call(GuestMemory memory, const std::uint64_t* arguments) const noexcept override {
    wasi::Call call = blank_;
    call.memory = wasi::Memory(memory);
    try {
      const wasi::Errno error = row_.invoke(call, arguments);
      return error == 0 ? 0 : wasi::for_guest(error);
    } catch (const wasi::Refusal& refusal) {
      if (refusal.error == EFAULT && memory.empty()) {
        end_guest(Trap{text("the module called {} but exports no \"memory\"", row_.name)});
      }
      return wasi::for_guest(refusal.error);
    } catch (const std::bad_alloc&) {
      return wasi::for_guest(ENOMEM);
    } catch (const std::exception&) {
      return wasi::for_guest(EIO);
    }
  }

 private:
  const wasi::Row& row_;
  wasi::Call blank_;
};

// With no form of that many parameters, any will do: the engine then explains that the types differ.
const wasi::Row* find_row(std::string_view name, std::size_t parameter_count) {
  using namespace wasi;
  // WasmEdge also offers the second form of each socket call under a name of its own.
  if (name.starts_with("sock_") && name.ends_with("_v2")) name.remove_suffix(3);
  const Row* found = nullptr;
  for (const auto rows : {process_calls(), file_calls(), path_calls(), poll_calls(), socket_calls(), lookup_calls()}) {
    for (const Row& row : rows) {
      if (row.name == name && (found == nullptr || row.parameters.size() == parameter_count)) found = &row;
    }
  }
  return found;
}

}  // namespace

std::optional<std::string> wasi::type_of(std::string_view name, std::size_t parameter_count) {
  const Row* row = find_row(name, parameter_count);
  if (row == nullptr) return std::nullopt;
  std::vector<std::string> parameters;
  for (const ValueType type : row->parameters) parameters.emplace_back(type == ValueType::I64 ? "i64" : "i32");
  return text("({}){}", join(parameters, ", "), row->returns ? " -> i32" : "");
}

struct Wasi::State {
  explicit State(const RuntimeContext& given)
      : context(given), files(given), network(given.options()), descriptors(files) {}

  // Only for a module that can accept, so that a pod's other containers leave the ports alone.
  void give_listeners() {
    if (std::exchange(has_listeners, true)) return;
    for (const std::string& address : context.options().listen) {
      Fd socket(listen_at(context, "listen", address, SOMAXCONN).fd);
      // Go has one thread, which an accept that blocks would stop.
      const bool blocks = !is_built_by_go(context.entrypoint().wasm().bytes());
      set_blocking(socket.get(), blocks);
      descriptors.add({.fd = socket.get(),
                       .owner = std::move(socket),
                       .type = S_IFSOCK,
                       .flags = blocks ? std::uint16_t{0} : wasi::kNonBlocking,
                       .can_read = true,
                       .can_write = true});
    }
  }

  const RuntimeContext& context;
  GuestFiles files;
  NetworkPolicy network;
  wasi::Descriptors descriptors;
  std::deque<BoundFunction> functions;
  bool has_listeners = false;
};

std::vector<ProvidedImport> Wasi::imports() { return {{std::string(kModule)}, {std::string(kUnstableModule)}}; }

bool Wasi::provides(std::string_view module) { return module == kModule || module == kUnstableModule; }

Wasi::Wasi(const RuntimeContext& context) : state_(std::make_unique<State>(context)) {}

Wasi::~Wasi() = default;

const WasiFunction& Wasi::bind(std::string_view module, std::string_view name, std::size_t parameter_count) {
  const wasi::Row* row = provides(module) ? find_row(name, parameter_count) : nullptr;
  if (row == nullptr) fail(Code::NotFound, "unknown import {}", quote(text("{}::{}", module, name)));
  State& state = *state_;
  if (row->name == "sock_accept") state.give_listeners();
  return state.functions.emplace_back(*row, wasi::Call{state.context, state.files, state.network, state.descriptors,
                                                       wasi::Memory({}), module == kUnstableModule});
}

}  // namespace wherry
