// LinkFaults, of wherry/linking.h: the words in which a guest is refused.
#include <algorithm>
#include <array>
#include <set>

#include "guest/wasi/types.h"
#include "sys/fail.h"
#include "wherry/linking.h"
#include "wherry/wasi.h"

namespace wherry {
namespace {

// So that a message stays within what containerd passes on.
constexpr std::size_t kMaxListed = 1000;
constexpr std::size_t kMaxNameSize = 200;

// A host that guests are built for by mistake, known by the beginnings of `MODULE::NAME`.
struct ForeignHost {
  std::array<std::string_view, 8> signs;
  const char* advice;
};

constexpr std::array<ForeignHost, 7> kForeignHosts{{
    {{"wasi::thread-spawn", "wasi::thread_spawn"},
     "It was built for wasi-threads, which this runtime lacks; build it without threads, as for wasm32-wasip1."},
    {{"fermyon:spin/", "spin:", "spin-", "outbound-", "wasi-outbound-http::", "key-value::"},
     "It was built for Spin, whose own interfaces this runtime lacks; use wasi:http, wasi:config and wasi:keyvalue in "
     "their place, or run it with Spin's shim."},
    {{"wasmcloud:", "wasmbus::"},
     "It was built for wasmCloud, whose own interfaces this runtime lacks; use WASI's in their place."},
    {{"gojs::", "go::"}, "It was built for a JavaScript host, with GOOS=js; build it with GOOS=wasip1."},
    {{"wbg::", "__wbindgen", "./"},
     "It was built for a JavaScript host, with wasm-bindgen; build it for wasm32-wasip2 or wasm32-wasip1."},
    {{"env::emscripten_", "env::_emscripten_", "env::__syscall_", "env::_embind_", "env::invoke_", "a::a"},
     "It was built for a JavaScript host, with Emscripten; build it with wasi-sdk, or with -sSTANDALONE_WASM."},
    {{"wasix_"}, "It was built for WASIX, which this runtime lacks; build it for wasm32-wasip1."},
}};

std::string full_name(const WasmImport& import) {
  return import.name.empty() ? import.module : text("{}::{}", import.module, import.name);
}

std::string shown(const WasmImport& import) { return quote(full_name(import).substr(0, kMaxNameSize)); }

bool is_function(const WasmImport& import) { return import.type.starts_with('('); }

std::size_t parameter_count(const WasmImport& function) {
  const std::string_view type = function.type;
  return split(type.substr(1, type.find(')') - 1), ',').size();
}

// Toolchains import some functions twice.
std::string listing(const std::vector<std::string>& all) {
  std::set<std::string_view> seen;
  std::vector<std::string> listed;
  for (const std::string& item : all) {
    if (seen.insert(item).second && listed.size() < kMaxListed) listed.push_back(item);
  }
  if (seen.size() > listed.size()) listed.push_back(text("and {} more", seen.size() - listed.size()));
  return join(listed, ", ");
}

std::vector<std::string> advice_on(const std::vector<WasmImport>& missing) {
  std::vector<std::string> names;
  std::ranges::transform(missing, std::back_inserter(names), full_name);
  const auto shows = [&](std::string_view sign) {
    return !sign.empty() && std::ranges::any_of(names, [&](const std::string& name) { return name.starts_with(sign); });
  };
  std::vector<std::string> advice;
  for (const ForeignHost& host : kForeignHosts) {
    if (std::ranges::any_of(host.signs, shows)) advice.emplace_back(host.advice);
  }
  if (advice.empty() && shows("env::")) {
    advice.emplace_back(
        "Imports from \"env\" are what a JavaScript host or a missing library should have supplied; build it for WASI, "
        "with all its libraries.");
  }
  return advice;
}

}  // namespace

void LinkFaults::add_missing(const WasmImport& import) { missing_.push_back(import); }

void LinkFaults::add_mismatch(const WasmImport& import, const std::string& detail) {
  mismatches_.push_back(text("{} ({})", shown(import), detail));
}

void LinkFaults::expect_type(const WasmImport& import, const std::string& type) {
  if (import.type == type) return;
  add_mismatch(import, text("imported as {}, but provided as {}", import.type.substr(0, kMaxNameSize), type));
}

void LinkFaults::check_module(const Linkage& module, const std::function<bool(const WasmImport&)>& is_provided) {
  for (const WasmImport& import : module.imports) {
    if (!Wasi::provides(import.module)) {
      if (!is_provided || !is_provided(import)) add_missing(import);
    } else if (const auto type = wasi::type_of(import.name, is_function(import) ? parameter_count(import) : 0)) {
      expect_type(import, *type);
    } else {
      add_missing(import);
    }
  }
}

// The advice comes first, since a long list may be cut on its way to the user.
void LinkFaults::refuse(const std::string& remark) const {
  if (missing_.empty() && mismatches_.empty()) return;
  std::vector<std::string> sentences = advice_on(missing_);
  std::vector<std::string> names;
  names.reserve(missing_.size());
  for (const WasmImport& import : missing_) {
    const bool has_kind = !import.type.empty() && !is_function(import);
    names.push_back(has_kind ? text("{} ({})", shown(import), import.type) : shown(import));
  }
  if (!names.empty()) sentences.push_back(text("Nothing provides these imports: {}.", listing(names)));
  if (!mismatches_.empty()) sentences.push_back(text("These imports have the wrong type: {}.", listing(mismatches_)));
  if (!remark.empty()) sentences.push_back(remark);
  fail(Code::InvalidArgument, "{} cannot be linked. {}", quote(guest_), join(sentences, " "));
}

}  // namespace wherry
