// Stands in for a module: calls the library's WASI on a memory of its own.
#pragma once

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "wherry/wasi.h"

namespace wherry {

class WasiGuest {
 public:
  // Where a call's result goes.
  static constexpr std::uint32_t kResult = 0;

  explicit WasiGuest(Options options)
      : context_({.args = {},
                  .envs = {},
                  .cwd = "/",
                  .entrypoint = {"_start", {}, {}, Oci{}},
                  .compiled = {},
                  .options = std::move(options),
                  .limits = {}}),
        wasi_(context_) {}

  // A string stands for its place and its size. Returns WASI's errno.
  template <typename... Arguments>
  std::uint32_t call(const char* name, const Arguments&... arguments) {
    std::vector<std::uint64_t> numbers;
    (add(numbers, arguments), ...);
    return wasi_.bind("wasi_snapshot_preview1", name, numbers.size()).call(memory_, numbers.data());
  }

  // Copies the bytes into the memory, and returns where.
  std::uint32_t place(std::string_view bytes) {
    const auto at = static_cast<std::uint32_t>(memory_.size());
    memory_.insert(memory_.end(), bytes.begin(), bytes.end());
    return at;
  }

  // An iovec, or one of WasmEdge's addresses.
  std::uint32_t buffer(std::string_view bytes) {
    const std::array pair{place(bytes), static_cast<std::uint32_t>(bytes.size())};
    return place({reinterpret_cast<const char*>(pair.data()), sizeof pair});
  }

  std::uint32_t number(std::uint32_t at = kResult) const {
    std::uint32_t value = 0;
    std::memcpy(&value, &memory_.at(at), sizeof value);
    return value;
  }

  std::string contents(std::uint32_t buffer_at, std::size_t size) const {
    return {reinterpret_cast<const char*>(&memory_.at(number(buffer_at))), size};
  }

 private:
  static void add(std::vector<std::uint64_t>& numbers, std::uint64_t number) { numbers.push_back(number); }

  void add(std::vector<std::uint64_t>& numbers, const std::string& string) {
    numbers.insert(numbers.end(), {place(string), string.size()});
  }

  RuntimeContext context_;
  Wasi wasi_;
  std::vector<std::uint8_t> memory_ = std::vector<std::uint8_t>(128);
};

}  // namespace wherry
