#include "entry.h"

#include <algorithm>
#include <cstring>

#include "names.h"
#include "wherry/error.h"

namespace wherry {
namespace {

using Functions = std::vector<ExportedFunction>;

[[noreturn]] void refuse(const std::string& cause) {
  throw Error(Code::InvalidArgument, "link the component: " + cause);
}

std::string in_quotes(std::string_view func) { return '"' + std::string(func) + '"'; }

template <typename Fits>
Functions named(const Functions& functions, std::string_view name, Fits interface_fits) {
  Functions found;
  for (const ExportedFunction& function : functions) {
    if (function.name == name && interface_fits(function.interface)) found.push_back(function);
  }
  return found;
}

ExportedFunction newest(const Functions& versions) {
  return std::ranges::max(versions, [](const ExportedFunction& one, const ExportedFunction& other) {
    return ::strverscmp(one.interface.c_str(), other.interface.c_str()) < 0;
  });
}

ExportedFunction find_command(const Functions& functions) {
  const Functions commands = named(functions, "run", is_command);
  if (!commands.empty()) return newest(commands);
  refuse_library();
}

ExportedFunction find_function(const Functions& functions, std::string_view func) {
  const std::size_t mark = func.find('#');
  const bool is_qualified = mark != std::string_view::npos;
  const std::string_view interface = is_qualified ? func.substr(0, mark) : "";
  const std::string_view name = is_qualified ? func.substr(mark + 1) : func;

  const Functions exact = named(functions, name, [&](std::string_view each) { return each == interface; });
  if (!exact.empty()) return exact.front();

  const Functions others =
      named(functions, name, [&](std::string_view each) { return !is_qualified || are_compatible(each, interface); });
  if (others.empty()) refuse("it exports no function " + in_quotes(func));
  if (!is_qualified && others.size() > 1) {
    refuse("the function " + in_quotes(func) + " is ambiguous; name its interface, as in #" + others.front().interface +
           "#" + std::string(func));
  }
  return newest(others);
}

}  // namespace

void refuse_library() {
  refuse("it exports neither wasi:cli/run nor a wasi:http handler; name a function to call, as in app.wasm#func");
}

Entry choose_entry(const Functions& functions, std::string_view func) {
  if (func == kDefaultFunc) {
    const auto exports = [&](auto is_it) {
      return std::ranges::any_of(functions, is_it, &ExportedFunction::interface);
    };
    if (exports(is_handler_03)) return {bridge::EntryKind::Handler03};
    if (exports(is_handler_02)) return {bridge::EntryKind::Handler02};
  }
  ExportedFunction function = func == kDefaultFunc ? find_command(functions) : find_function(functions, func);
  if (function.parameters != 0) {
    refuse("the exported function " + in_quotes(function.name) + " takes parameters, so it cannot be run");
  }
  return {bridge::EntryKind::Function, std::move(function)};
}

}  // namespace wherry
