// Configuring WasmEdge, and loading modules.
#pragma once

#include <string>

#include "api.h"
#include "wherry/blob.h"
#include "wherry/options.h"

namespace wherry::wasmedge {

enum class Mode : std::uint8_t { Interpreted, Compiled };

// Mode::Compiled leaves out the proposals that WasmEdge can only interpret.
Config make_config(const Options& options, Mode mode);

// Loads and validates what plain_module() returned, which has no custom sections: WasmEdge would run native code from
// one of them. Throws `code`.
Module load_for_interpreter(Bytes plain, const Options& options, Code code, const std::string& name);

// Maps a shared object that our compiler wrote, which runs its code. Throws Code::DataLoss.
Module load_compiled(const Blob& code, const Options& options);

WasmEdge_Bytes lend(Bytes plain, const std::string& name);

}  // namespace wherry::wasmedge
