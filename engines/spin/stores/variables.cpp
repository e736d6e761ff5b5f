#include "variables.h"

#include <algorithm>

#include "../../wasmtime/trimmed.h"
#include "dotenv.h"
#include "wherry/documents.h"
#include "wherry/error.h"

namespace wherry::spin {
namespace {

// A few templates could otherwise repeat a long value until the memory is full.
constexpr std::size_t kMostExpanded = 4 << 20;
constexpr std::size_t kMostNamed = 8;

[[noreturn]] void refuse(const std::string& cause) { throw Error(Code::InvalidArgument, cause); }

void check_name(const std::string& name) {
  if (const auto fault = fault_of_variable_name(name)) refuse(quote(name) + " is not a variable's name: " + *fault);
}

std::string in_capitals(std::string name) {
  for (char& each : name) {
    if (each >= 'a' && each <= 'z') each = static_cast<char>(each - 'a' + 'A');
  }
  return name;
}

std::string variable_of(const std::string& prefix, const std::string& name) { return prefix + "_" + in_capitals(name); }

template <typename Map>
std::optional<std::string> value_in(const Map& values, const std::string& name) {
  const auto found = values.find(name);
  return found == values.end() ? std::nullopt : std::optional(found->second);
}

// A `.env` file is read only when the environment lacks a variable.
class Sources {
 public:
  Sources(const Environment& environment, const Variables::FileReader& read_file)
      : environment_(environment), read_file_(read_file) {}

  std::optional<std::string> find(const VariableProvider& provider, const std::string& name) {
    if (const auto* const fixed = std::get_if<StaticProvider>(&provider)) return value_in(fixed->values, name);
    const auto& [prefix, dotenv_path] = std::get<EnvProvider>(provider);
    const std::string variable = variable_of(prefix, name);
    if (environment_.contains(variable) || !dotenv_path) return value_in(environment_, variable);

    const auto [file, is_new] = files_.try_emplace(*dotenv_path);
    if (is_new) file->second = read_dotenv(read_file_(*dotenv_path).value_or(""), *dotenv_path, environment_);
    return value_in(file->second, variable);
  }

 private:
  const Environment& environment_;
  const Variables::FileReader& read_file_;
  std::map<std::string, Environment> files_;
};

}  // namespace

std::optional<std::string> fault_of_variable_name(std::string_view name) {
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string_view::npos) {
    return "it may have only lower-case letters, digits and underscores";
  }
  if (name.empty() || name.front() < 'a') return "it must start with a letter";
  if (name.ends_with('_') || name.find("__") != std::string_view::npos) {
    return "a letter or a digit must follow each underscore";
  }
  return std::nullopt;
}

Variables::Variables(const App& app, const std::vector<VariableProvider>& providers, Environment environment,
                     const FileReader& read_file) {
  // containerd-shim-spin lets the bare NAME take the place of SPIN_VARIABLE_NAME.
  for (const auto& [name, fallback] : app.variables) {
    check_name(name);
    if (auto bare = value_in(environment, in_capitals(name))) environment[variable_of(kVariablePrefix, name)] = *bare;
  }
  Sources sources(environment, read_file);
  for (const auto& [name, fallback] : app.variables) {
    std::optional<std::string>& value = values_[name];
    for (const VariableProvider& provider : providers) {
      if (!value) value = sources.find(provider, name);
    }
    if (!value) value = fallback;
  }
}

void Variables::require_values() const {
  std::string causes;
  std::size_t count = 0;
  for (const auto& [name, value] : values_) {
    if (value || ++count > kMostNamed) continue;
    causes += count > 1 ? "; " : "";
    causes += "the variable " + quote(name) + " has no value: set " + variable_of(kVariablePrefix, name);
  }
  if (count > kMostNamed) causes += "; and " + std::to_string(count - kMostNamed) + " more have none";
  if (count > 0) refuse(causes);
}

std::string Variables::expand(std::string_view text) const {
  std::size_t room = kMostExpanded;
  return expand(text, room);
}

std::string Variables::expand(std::string_view text, std::size_t& room) const {
  std::string expanded;
  bool is_whole = true;
  for (std::size_t start = 0; (start = text.find("{{")) != std::string_view::npos;) {
    const std::size_t end = text.find("}}", start + 2);
    if (end == std::string_view::npos) refuse("a template has {{ without }}");
    const std::string_view name = trimmed(text.substr(start + 2, end - start - 2));
    const auto found = values_.find(name);
    if (found == values_.end()) {
      // What is not even a name may be part of a secret.
      if (fault_of_variable_name(name)) refuse("a template has something other than a variable's name in {{ }}");
      refuse("a template uses the variable " + quote(name) + ", which the app does not declare");
    }
    const std::string_view value = found->second ? std::string_view(*found->second) : "";
    if (value.size() > room) refuse("templates expand to more than the limit of 4 MiB");
    room -= value.size();
    is_whole = is_whole && found->second;
    expanded.append(text.substr(0, start)).append(value);
    text.remove_prefix(end + 2);
  }
  return is_whole ? expanded.append(text) : "";
}

Environment Variables::of(const Component& component) const {
  Environment values;
  std::size_t room = kMostExpanded;
  for (const auto& [name, text] : component.variables) {
    try {
      check_name(name);
      values.emplace(name, expand(text, room));
    } catch (const Error& error) {
      refuse("the variable " + quote(name) + " of the component " + quote(component.id) + ": " + error.what());
    }
  }
  return values;
}

}  // namespace wherry::spin
