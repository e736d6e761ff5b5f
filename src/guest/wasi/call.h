// What each function of preview 1 is given, and how a C++ function becomes a row of the table.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "guest/wasi/descriptors.h"
#include "guest/wasi/memory.h"
#include "wherry/network_policy.h"

namespace wherry::wasi {

struct Call {
  const RuntimeContext& context;
  const GuestFiles& files;
  NetworkPolicy& network;
  Descriptors& descriptors;
  Memory memory;
  bool is_unstable;  // The older name has other layouts for a few types.
};

struct Row {
  std::string_view name;
  std::span<const ValueType> parameters;
  Errno (*invoke)(Call& call, const u64* arguments);
  bool returns = true;
};

template <auto Function>
struct Typed;

template <typename... Parameters, Errno (*Function)(Call&, Parameters...)>
struct Typed<Function> {
  static_assert(sizeof...(Parameters) <= WasiFunction::kMostParameters);
  static constexpr std::array<ValueType, sizeof...(Parameters)> kTypes{
      (sizeof(Parameters) == sizeof(u64) ? ValueType::I64 : ValueType::I32)...};

  static Errno invoke(Call& call, const u64* arguments) {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return Function(call, static_cast<Parameters>(arguments[Index])...);
    }(std::index_sequence_for<Parameters...>());
  }
};

// The function's u32 and u64 parameters give the import's type.
template <auto Function>
constexpr Row row(std::string_view name) {
  return {name, Typed<Function>::kTypes, Typed<Function>::invoke};
}

// Each is in the file of its name.
std::span<const Row> process_calls();
std::span<const Row> file_calls();
std::span<const Row> path_calls();
std::span<const Row> poll_calls();
std::span<const Row> socket_calls();
std::span<const Row> lookup_calls();

}  // namespace wherry::wasi
