// A shim on WasmEdge's interpreter. Its guests call `host.greet`, whose greeting comes from a TOML layer of the image,
// or else from an option. The process ends when run() returns, so nothing is freed.
#include <toml++/toml.h>
#include <wasmedge/wasmedge.h>
#include <wherry/shim_main.h>

#include <iostream>

namespace {

constexpr const char* kSettingsType = "application/vnd.example.greeter.settings.v1+toml";

// The node sets it among the runtime's options, and a pod with the annotation `wherry/greeting`.
const wherry::Option<std::string> kGreeting{"greeting", "Hello", wherry::PodMay::Set};

std::string greeting_of(const wherry::RuntimeContext& context) {
  std::string usual = context.options().get(kGreeting);
  const auto* image = std::get_if<wherry::Oci>(&context.entrypoint().source);
  if (image == nullptr) return usual;  // A file in the container comes with no layers.
  for (const wherry::Layer& layer : image->layers) {
    if (layer.descriptor.media_type != kSettingsType) continue;
    const wherry::Bytes text = layer.blob.bytes();
    try {
      return toml::parse(std::string(text.begin(), text.end()))["greeting"].value_or(usual);
    } catch (const toml::parse_error& error) {
      throw wherry::Error(wherry::Code::InvalidArgument, std::string("parse the settings layer: ") + error.what());
    }
  }
  return usual;
}

WasmEdge_Result greet(void* greeting, const WasmEdge_CallingFrameContext*, const WasmEdge_Value* in, WasmEdge_Value*) {
  std::cout << *static_cast<std::string*>(greeting) << " number " << WasmEdge_ValueGetI32(in[0]) << '\n' << std::flush;
  return WasmEdge_Result_Success;
}

WasmEdge_ModuleInstanceContext* host_module(std::string* greeting) {
  const WasmEdge_ValType number = WasmEdge_ValTypeGenI32();
  auto* function = WasmEdge_FunctionInstanceCreate(WasmEdge_FunctionTypeCreate(&number, 1, {}, 0), greet, greeting, 0);
  auto* host = WasmEdge_ModuleInstanceCreate(WasmEdge_StringCreateByCString("host"));
  WasmEdge_ModuleInstanceAddFunction(host, WasmEdge_StringCreateByCString("greet"), function);
  return host;
}

void check(WasmEdge_Result result, const std::string& operation) {
  if (WasmEdge_ResultOK(result)) return;
  throw wherry::Error(wherry::Code::InvalidArgument, operation + ": " + WasmEdge_ResultGetMessage(result));
}

class Greeter final : public wherry::Engine {
 public:
  wherry::EngineInfo info() const override {
    wherry::EngineInfo info{.name = "greeter", .version = "1.0.0"};
    info.layer_types.emplace_back(kSettingsType);
    info.options = {kGreeting};
    info.imports = {{"host"}};
    // A guest can reach no file and no network, so it keeps within any limit on them.
    info.enforces = {.preopens = true, .network = true, .allowed_hosts = true};
    return info;
  }

  wherry::Outcome run(const wherry::RuntimeContext& context) override {
    const wherry::Entrypoint& entrypoint = context.entrypoint();
    std::string greeting = greeting_of(context) + ", " + context.env("NAME").value_or("world");

    WasmEdge_LogOff();
    WasmEdge_ConfigureContext* config = WasmEdge_ConfigureCreate();
    WasmEdge_ConfigureSetForceInterpreter(config, true);  // Or it would run native code that a module carries.
    WasmEdge_VMContext* vm = WasmEdge_VMCreate(config, nullptr);
    check(WasmEdge_VMRegisterModuleFromImport(vm, host_module(&greeting)), "link the host's functions");

    const wherry::Bytes wasm = entrypoint.wasm().bytes();
    const std::string name = entrypoint.arg0.value_or("the module");
    check(WasmEdge_VMLoadWasmFromBytes(vm, WasmEdge_BytesWrap(wasm.data(), wasm.size())), "load " + name);
    check(WasmEdge_VMValidate(vm), "validate " + name);
    check(WasmEdge_VMInstantiate(vm), "instantiate " + name);

    const WasmEdge_String func = WasmEdge_StringCreateByCString(entrypoint.func.c_str());
    if (WasmEdge_VMGetFunctionType(vm, func) == nullptr) {
      throw wherry::Error(wherry::Code::NotFound, "the module exports no function \"" + entrypoint.func + "\"");
    }
    const WasmEdge_Result result = WasmEdge_VMExecute(vm, func, nullptr, 0, nullptr, 0);
    if (!WasmEdge_ResultOK(result)) return wherry::Trap{WasmEdge_ResultGetMessage(result)};
    return wherry::Exit{0};
  }
};

}  // namespace

int main(int argc, char** argv) {
  Greeter engine;
  return wherry::shim_main(engine, argc, argv);
}
