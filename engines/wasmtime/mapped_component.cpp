#include "mapped_component.h"

#include "errors.h"

namespace wherry {

using wasmtime::component::Component;

MappedComponent::MappedComponent(wasmtime::Engine engine, const Blob& compiled, const Shape& shape)
    : component_(value_of(Component::deserialize_file(engine, compiled.path()), Code::DataLoss, kLoading)),
      outline_(shape.outline) {}

std::vector<ExportedFunction> MappedComponent::functions() const {
  std::vector<ExportedFunction> functions;
  const auto add = [](void* list, bridge::Function each) noexcept {
    static_cast<std::vector<ExportedFunction>*>(list)->push_back(
        {std::string(each.interface), std::string(each.name), each.parameters});
  };
  bridge::wherry_list_functions(capi(), {&functions, add});
  return functions;
}

std::vector<std::string> MappedComponent::imports() const {
  std::vector<std::string> names;
  const auto add = [](void* list, bridge::Text name) noexcept {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
  };
  bridge::wherry_list_imports(capi(), {&names, add});
  return names;
}

}  // namespace wherry
