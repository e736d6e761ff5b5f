// An app's variables, key-value stores and SQLite databases, as its components reach them. It must live until the
// process ends.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "../../wasmtime/bridge.h"
#include "../app/app.h"
#include "wherry/linking.h"
#include "wherry/runtime_context.h"

namespace wherry::spin {

class Storage {
 public:
  // The names of the interfaces that `extensions_for` can link.
  static std::vector<std::string> provided();

  // Reads /runtime-config.toml and the variables, and throws for what is wrong with them or with a component's labels.
  // `waits_elsewhere` if there are threads on which to wait for a file.
  Storage(const RuntimeContext& context, const App& app, Occasion occasion, bool waits_elsewhere);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  // Fills in `{{ variable }}` templates. Outside a container a variable may have no value, and then it gives "".
  std::string expand(std::string_view text) const;

  // As runtime-config.toml has it.
  std::optional<std::uint64_t> max_instance_memory() const;

  // `imports` are the names that the component imports.
  bridge::StoresSpec spec_for(const Component& component, const std::vector<std::string>& imports);
  std::vector<const bridge::Extension*> extensions_for(const Component& component,
                                                       const std::vector<std::string>& imports);

  // Before serving. Throws if a file that runtime-config.toml names cannot be used.
  void open(const RuntimeContext& context);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace wherry::spin
