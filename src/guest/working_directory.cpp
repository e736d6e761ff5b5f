#include "guest/working_directory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "sys/text.h"
#include "wherry/system.h"
#include "wherry/wasm.h"

namespace wherry {
namespace {

bool has_entry(int folder, const std::string& path) {
  struct stat status{};
  return ::fstatat(folder, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
}

std::string prefix_for(const std::string& cwd) {
  return (std::filesystem::path(cwd) / "").lexically_normal().relative_path();
}

// Go's linker fills the function table from 4096, and LLVM's from 1. Unlike a custom section, that survives stripping.
bool has_go_table(Bytes module) {
  constexpr std::uint8_t kElementSection = 9;
  constexpr std::string_view kOneSegmentAt4096("\x01\x00\x41\x80\x20\x0b", 6);
  if (format_of(module) != Format::Module) return false;
  bool found = false;
  for_each_section(module, [&](const WasmSection& section) {
    found |= section.id == kElementSection && as_chars(section.content).starts_with(kOneSegmentAt4096);
  });
  return found;
}

bool holds_go_module(Bytes wasm, int depth) {
  constexpr std::uint8_t kModuleSection = 1;
  constexpr std::uint8_t kComponentSection = 4;
  constexpr int kDeepest = 8;
  if (format_of(wasm) != Format::Component || depth > kDeepest) return has_go_table(wasm);
  bool found = false;
  for_each_section(wasm, [&](const WasmSection& section) {
    const bool nests = section.id == kModuleSection || section.id == kComponentSection;
    found = found || (nests && holds_go_module(section.content, depth + 1));
  });
  return found;
}

}  // namespace

bool is_built_by_go(Bytes wasm) { return holds_go_module(wasm, 0); }

WorkingDirectory::WorkingDirectory(const RuntimeContext& context)
    : prefix_(prefix_for(context.cwd())),
      is_guessed_(!prefix_.empty() && !is_built_by_go(context.entrypoint().wasm().bytes())) {}

std::optional<std::string> WorkingDirectory::redirect(int root, std::string_view path) {
  if (!is_guessed_) return std::nullopt;
  const std::string first(path.substr(0, path.find('/')));
  if (first == "." || first == ".." || !has_entry(root, first)) return prefix_ + std::string(path);
  if (has_entry(root, prefix_ + first)) warn_once(first);
  return std::nullopt;
}

void WorkingDirectory::warn_once(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (!warned_.insert(name).second) return;
  tell_user(text("wherry: both / and the working directory have {}, so it means {}; for the other, write {}",
                 quote(name), quote("/" + name), quote("/" + prefix_ + name)));
}

}  // namespace wherry
