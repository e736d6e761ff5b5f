#include "compile.h"

#include "../wasmtime/binary.h"
#include "../wasmtime/compile.h"
#include "../wasmtime/errors.h"
#include "../wasmtime/lend.h"
#include "imports.h"

namespace wherry::spin {

void compile_component(const CompileJob& job) {
  const std::string& name = job.inputs.front().name;
  const Binary source(job.inputs);
  check_component_names(source.bytes(), name);
  if (format_of(source.bytes()) == Format::Component) return compile_binary(job, source.bytes());

  ByteVector component;
  throw_if(bridge::wherry_spin_wrap_module(bridge::lend(source.bytes()), component.out()), Code::InvalidArgument,
           "make a component of the module " + name);
  check_component_names(component.bytes(), name);
  compile_binary(job, component.bytes());
}

}  // namespace wherry::spin
