#include "loader.h"

#include <limits>
#include <utility>

#include "advisories.h"

namespace wherry::wasmedge {
namespace {

using Loader = Owned<WasmEdge_LoaderContext, WasmEdge_LoaderDelete>;
using Validator = Owned<WasmEdge_ValidatorContext, WasmEdge_ValidatorDelete>;

void set_proposals(WasmEdge_ConfigureContext* config, const Options& options, Mode mode) {
  const bool interpreted = mode == Mode::Interpreted;
  const bool typed_references = options.enabled(Proposal::FunctionReferences);
  const bool simd = options.enabled(Proposal::Simd);
  // GC comes first, because WasmEdge keeps function references on while it is.
  const std::initializer_list<std::pair<WasmEdge_Proposal, bool>> proposals = {
      {WasmEdge_Proposal_GC, interpreted && has_safe_gc() && typed_references && options.enabled(Proposal::Gc)},
      {WasmEdge_Proposal_ExceptionHandling,
       interpreted && has_safe_exceptions() && options.enabled(Proposal::Exceptions)},
      {WasmEdge_Proposal_FunctionReferences, typed_references},
      {WasmEdge_Proposal_SIMD, simd},
      {WasmEdge_Proposal_RelaxSIMD, simd && options.enabled(Proposal::RelaxedSimd)},
      {WasmEdge_Proposal_Threads, options.enabled(Proposal::Threads)},
      {WasmEdge_Proposal_TailCall, options.enabled(Proposal::TailCall)},
      {WasmEdge_Proposal_Memory64, options.enabled(Proposal::Memory64)},
      {WasmEdge_Proposal_MultiMemories, options.enabled(Proposal::MultiMemory)},
      {WasmEdge_Proposal_ExtendedConst, true},
  };
  for (const auto& [proposal, enabled] : proposals) {
    (enabled ? WasmEdge_ConfigureAddProposal : WasmEdge_ConfigureRemoveProposal)(config, proposal);
  }
}

// `parse` is given a loader and where to put the module.
Module load(const Config& config, Code code, const std::string& name, const auto& parse) {
  WasmEdge_ASTModuleContext* parsed = nullptr;
  throw_if(parse(Loader(WasmEdge_LoaderCreate(config.get())).get(), &parsed), code, "load " + name);
  Module module(parsed);
  const Validator validator(WasmEdge_ValidatorCreate(config.get()));
  throw_if(WasmEdge_ValidatorValidate(validator.get(), module.get()), code, "validate " + name);
  return module;
}

}  // namespace

Config make_config(const Options& options, Mode mode) {
  Config config(WasmEdge_ConfigureCreate());
  set_proposals(config.get(), options, mode);
#if WASMEDGE_VERSION_MAJOR == 0 && WASMEDGE_VERSION_MINOR < 17
  WasmEdge_ConfigureSetForceInterpreter(config.get(), mode == Mode::Interpreted);
#else
  WasmEdge_ConfigureSetRunMode(config.get(),
                               mode == Mode::Interpreted ? WasmEdge_RunMode_Interpreter : WasmEdge_RunMode_AOT);
#endif
  return config;
}

// From bytes, never by path: given a path, WasmEdge loads any ELF file.
Module load_for_interpreter(Bytes plain, const Options& options, Code code, const std::string& name) {
  const auto parse = [&](auto* loader, auto** module) {
    return WasmEdge_LoaderParseFromBytes(loader, module, lend(plain, name));
  };
  return load(make_config(options, Mode::Interpreted), code, name, parse);
}

Module load_compiled(const Blob& code, const Options& options) {
  const auto parse = [&](auto* loader, auto** module) {
    return WasmEdge_LoaderParseFromFile(loader, module, code.path().c_str());
  };
  return load(make_config(options, Mode::Compiled), Code::DataLoss, "the compiled code", parse);
}

WasmEdge_Bytes lend(Bytes plain, const std::string& name) {
  if (plain.size() > std::numeric_limits<std::uint32_t>::max()) {
    throw Error(Code::InvalidArgument, name + " is larger than the 4 GiB that WasmEdge loads");
  }
  return WasmEdge_BytesWrap(plain.data(), static_cast<std::uint32_t>(plain.size()));
}

}  // namespace wherry::wasmedge
