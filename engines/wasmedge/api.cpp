#include "api.h"

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <utility>

#include "wherry/system.h"

namespace wherry::wasmedge {
namespace {

constexpr std::size_t kMaxDetails = 1024;

struct Log {
  std::mutex mutex;
  std::string details;
};

Log& diverted_log() {
  static Log log;
  return log;
}

// A failure is logged as "[TIME] [error] loading failed: CAUSE, Code: 0x117", then indented lines of details.
void take_line(std::string_view line) {
  constexpr std::string_view kLevel = "[error] ";
  const std::size_t level = line.find(kLevel);
  const std::string_view text = level == std::string_view::npos ? line : line.substr(level + kLevel.size());
  Log& log = diverted_log();
  const std::scoped_lock lock(log.mutex);
  if (text.find(", Code: 0x") != std::string_view::npos) return;
  if (!text.starts_with(' ')) {
    std::fprintf(stderr, "%.*s\n", static_cast<int>(text.size()), text.data());
  } else if (log.details.size() < kMaxDetails && text.find("At AST node") == std::string_view::npos) {
    log.details.append("; ").append(text.substr(std::min(text.find_first_not_of(' '), text.size()), kMaxDetails));
  }
}

ssize_t take_lines(void* /*cookie*/, const char* data, std::size_t size) {
  for (std::string_view rest(data, size); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    take_line(line);
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  return static_cast<ssize_t>(size);
}

}  // namespace

std::vector<const WasmEdge_ImportTypeContext*> imports_of(const Module& module) {
  std::vector<const WasmEdge_ImportTypeContext*> imports(WasmEdge_ASTModuleListImportsLength(module.get()));
  WasmEdge_ASTModuleListImports(module.get(), imports.data(), static_cast<std::uint32_t>(imports.size()));
  return imports;
}

std::optional<std::size_t> parameter_count(const Module& module, const std::string& function) {
  std::vector<const WasmEdge_ExportTypeContext*> exports(WasmEdge_ASTModuleListExportsLength(module.get()));
  WasmEdge_ASTModuleListExports(module.get(), exports.data(), static_cast<std::uint32_t>(exports.size()));
  for (const WasmEdge_ExportTypeContext* item : exports) {
    if (view(WasmEdge_ExportTypeGetExternalName(item)) != function) continue;
    const WasmEdge_FunctionTypeContext* type = WasmEdge_ExportTypeGetFunctionType(module.get(), item);
    if (type != nullptr) return WasmEdge_FunctionTypeGetParametersLength(type);
  }
  return std::nullopt;
}

std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(strings.size());
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  return pointers;
}

// WasmEdge 0.14 takes no log callback. Its logger keeps the stream that `stdout` names when it is first used.
void divert_log() {
  FILE* sink = ::fopencookie(nullptr, "w", {.read = nullptr, .write = take_lines, .seek = nullptr, .close = nullptr});
  check_call(sink == nullptr ? -1 : 0, "open WasmEdge's log");
  FILE* original = std::exchange(stdout, sink);
  WasmEdge_LogSetErrorLevel();
  stdout = original;
}

std::string describe(WasmEdge_Result failure) {
  Log& log = diverted_log();
  const std::scoped_lock lock(log.mutex);
  return WasmEdge_ResultGetMessage(failure) + std::exchange(log.details, {});
}

void throw_if(WasmEdge_Result result, Code code, const std::string& operation) {
  if (!WasmEdge_ResultOK(result)) throw Error(code, operation + ": " + describe(result));
}

}  // namespace wherry::wasmedge
