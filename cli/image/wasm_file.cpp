#include "image/wasm_file.h"

#include <algorithm>
#include <array>
#include <set>

#include "io/terminal.h"
#include "oci/image.h"
#include "sys/fail.h"

namespace wherry::cli {
namespace {

using namespace std::string_view_literals;

constexpr std::array kWasiPackages{"wasi:cli/"sv, "wasi:clocks/"sv, "wasi:filesystem/"sv, "wasi:http/"sv,
                                   "wasi:io/"sv,  "wasi:random/"sv, "wasi:sockets/"sv};
constexpr std::array kStandardSocketCalls{"sock_accept"sv, "sock_recv"sv, "sock_send"sv, "sock_shutdown"sv};

std::string_view without_version(std::string_view name) { return name.substr(0, name.find('@')); }

// WasmEdge adds socket calls of its own to WASI's module.
bool is_wasmedge_socket_call(std::string_view call) {
  return call.starts_with("sock_") && std::ranges::count(kStandardSocketCalls, call) == 0;
}

std::string wasmedge_plugin_for(std::string_view module) {
  if (module == "wasi_ephemeral_nn") return "wasi_nn";
  if (module.starts_with("wasi_ephemeral_crypto")) return "wasi_crypto";
  return module.starts_with("wasmedge_") ? std::string(module) : "";
}

EngineFit fit_module(const std::string& engine, const WasmInterface& interface) {
  const bool wasmedge = engine == "wasmedge";
  std::vector<std::string> missing;
  std::set<std::string> plugins;
  for (const auto& module : interface.imports) {
    if (module == kWasiModule || (wasmedge && module == "wasi:logging/logging")) continue;
    if (const std::string plugin = wasmedge_plugin_for(module); wasmedge && !plugin.empty()) {
      plugins.insert(plugin);
    } else {
      missing.push_back(module);
    }
  }
  if (!wasmedge) std::ranges::copy_if(interface.wasi_calls, std::back_inserter(missing), is_wasmedge_socket_call);
  if (!missing.empty()) return {engine, "it does not provide " + join(missing, ", "), {}};
  return {engine, {}, join({plugins.begin(), plugins.end()}, ", ")};
}

EngineFit fit_component(const std::string& engine, const WasmInterface& interface, const std::vector<Wasm>& others) {
  if (engine != "wasmtime") return {engine, "it runs only modules", {}};
  std::set<std::string_view> provided;
  for (const Wasm& other : others) {
    for (const auto& name : other.interface.exports) provided.insert(without_version(name));
  }
  std::vector<std::string> missing;
  std::ranges::copy_if(interface.imports, std::back_inserter(missing), [&](const std::string& name) {
    return !provided.contains(without_version(name)) &&
           std::ranges::none_of(kWasiPackages, [&](auto package) { return name.starts_with(package); });
  });
  return {engine, missing.empty() ? "" : "neither it nor another layer provides " + join(missing, ", "), {}};
}

}  // namespace

bool is_wasm(const Content& content) {
  const Format format = content.format();
  return format == Format::Module || format == Format::Component;
}

Wasm read_wasm(const Content& content) {
  const Format format = content.format();
  if (format == Format::Text) {
    fail(Code::InvalidArgument, "{} is text, not binary Wasm; assemble it with `wasm-tools parse`", content.name());
  }
  if (format == Format::Native) {
    fail(Code::InvalidArgument, "{} is native or precompiled code, not Wasm; build it for a WASI target",
         content.name());
  }
  if (format == Format::Other) fail(Code::InvalidArgument, "{} is not a Wasm module or component", content.name());
  if (content.size() > kMaxWasmSize) {
    fail(Code::ResourceExhausted, "{} is larger than the limit of {} for Wasm", content.name(),
         size_text(kMaxWasmSize));
  }
  try {
    return {format == Format::Component, read_interface(content.bytes())};
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", content.name(), error.what());
  }
}

std::vector<EngineFit> engine_fits(const Wasm& wasm, const std::vector<Wasm>& others) {
  std::vector<EngineFit> fits;
  for (const char* engine : {"wasmtime", "wasmedge", "wasmer"}) {
    fits.push_back(wasm.is_component ? fit_component(engine, wasm.interface, others)
                                     : fit_module(engine, wasm.interface));
  }
  return fits;
}

}  // namespace wherry::cli
