// An app's variables, and the `{{ name }}` templates that use them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "../app/app.h"
#include "runtime_config.h"

namespace wherry::spin {

// Why this is not a variable's name, if it is not.
std::optional<std::string> fault_of_variable_name(std::string_view name);

// Errors are Code::InvalidArgument. They name variables, and never repeat a value.
class Variables {
 public:
  // Gives a `.env` file's text, or nothing if there is none.
  using FileReader = std::function<std::optional<std::string>(const std::string& path)>;

  Variables(const App& app, const std::vector<VariableProvider>& providers, Environment environment,
            const FileReader& read_file);

  // Throws if some have no value.
  void require_values() const;

  // It is empty if one of its variables has no value.
  std::string expand(std::string_view text) const;

  // What the component can ask for.
  Environment of(const Component& component) const;

 private:
  std::string expand(std::string_view text, std::size_t& room) const;

  std::map<std::string, std::optional<std::string>, std::less<>> values_;
};

}  // namespace wherry::spin
