// wherry-wasmedge-run: the process of a container.
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "binary.h"
#include "child.h"
#include "engine.h"
#include "guest.h"
#include "wherry/shim_main.h"

namespace wherry::wasmedge {
namespace {

std::string source_name(const Entrypoint& entrypoint) {
  if (const auto* file = std::get_if<File>(&entrypoint.source)) return file->path;
  const Oci& oci = std::get<Oci>(entrypoint.source);
  return "layer " + oci.layers.at(oci.entry).descriptor.digest;
}

// Inference libraries size their thread pools by the host's CPUs unless told otherwise.
void limit_plugin_threads(const Limits& limits) {
  if (limits.cpus) ::setenv("OMP_NUM_THREADS", std::to_string(std::lround(std::ceil(*limits.cpus))).c_str(), 1);
}

class Runner final : public WasmEdge {
 public:
  Needs prepare(const RuntimeContext& context) override {
    divert_log();
    const std::optional<Blob>& compiled = context.compiled();
    Names imports;
    if (compiled && format_of(*compiled) == Format::Native) {
      program_ = load_compiled(*compiled, context.options());
      imports = plugin_imports(program_.module);
    } else {
      imports = check_source(context);
    }
    limit_plugin_threads(context.limits());
    plugins_.load_from_host(imports, context.options());
    return {.cpu_info = !imports.empty()};
  }

  Outcome run(const RuntimeContext& context) override {
    limit_plugin_threads(context.limits());  // The jail has cleared the environment.
    if (!program_.module) program_ = load_source(context);
    return run_guest(program_, plugins_, context);
  }

 private:
  // This process is still root on the host, so a child is the first to parse the image's bytes.
  Names check_source(const RuntimeContext& context) {
    const std::optional<Blob>& compiled = context.compiled();
    source_ = (compiled ? *compiled : context.entrypoint().wasm()).bytes();
    try {
      const std::string imports = in_child("load " + source_name(context.entrypoint()), [&] {
        drop_privileges();
        return pack(plugin_imports(load_source(context).module));
      });
      if (compiled) log(LogLevel::Info, "interpreting, because WasmEdge compiles neither GC nor exceptions");
      return unpack(imports);
    } catch (const Error& error) {
      // The compiler had found this module valid.
      if (compiled && error.code() == Code::InvalidArgument) throw Error(Code::DataLoss, error.what());
      throw;
    }
  }

  Program load_source(const RuntimeContext& context) const {
    const std::string name = source_name(context.entrypoint());
    return load_for_interpreter(plain_module(source_, name), context.options(), name);
  }

  Bytes source_;
  Program program_;
  Plugins plugins_;
};

int list_plugins(std::span<char*> arguments) {
  if (arguments.empty()) {
    std::fputs("usage: containerd-shim-wasmedge-v1 plugins CACHE_DIR [PLUGIN_DIR...]\n", stderr);
    return 2;
  }
  divert_log();
  print_host_plugins(arguments.front(), arguments.subspan(1));
  return 0;
}

}  // namespace
}  // namespace wherry::wasmedge

int main(int argc, char** argv) {
  using namespace wherry::wasmedge;
  if (argc > 1 && argv[1] == kListPlugins) return list_plugins({argv + 2, argv + argc});
  Runner engine;
  return wherry::shim_main(engine, argc, argv);
}
