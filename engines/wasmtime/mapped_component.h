// A component's compiled code, mapped from the cache's file into an engine.
#pragma once

#include <string>
#include <vector>
#include <wasmtime/component/component.hh>

#include "entry.h"
#include "shape.h"

namespace wherry {

class MappedComponent {
 public:
  // Blob::path() must resolve.
  MappedComponent(wasmtime::Engine engine, const Blob& compiled, const Shape& shape);

  const wasmtime_component_t* capi() const { return component_.capi(); }
  const Outline& outline() const { return outline_; }

  std::vector<ExportedFunction> functions() const;
  std::vector<std::string> imports() const;

 private:
  wasmtime::component::Component component_;
  Outline outline_;
};

}  // namespace wherry
