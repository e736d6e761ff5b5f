// What the readers of modules and of components share. Every read is checked against the section's end.
#pragma once

#include "sys/fail.h"
#include "wherry/wasm.h"

namespace wherry {

class WasmReader {
 public:
  WasmReader(Bytes bytes, std::size_t offset) : rest_(bytes), offset_(offset) {}

  bool at_end() const { return rest_.empty(); }
  std::size_t offset() const { return offset_; }
  std::uint8_t byte() { return take(1)[0]; }
  std::uint8_t peek() const { return WasmReader(*this).byte(); }
  std::string_view name() { return as_chars(take(number())); }

  bool skip_if(std::uint8_t expected) {
    if (at_end() || rest_[0] != expected) return false;
    take(1);
    return true;
  }

  // Unsigned LEB128. It also steps over a signed one.
  std::uint64_t number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint8_t part = byte();
      value |= std::uint64_t{part & 0x7FU} << shift;
      if (part < 0x80) return value;
    }
    refuse("a number is too long");
  }

  WasmSection section() {
    const Bytes start = rest_;
    const std::uint8_t id = byte();
    const Bytes content = take(number());
    return {id, content, start.first(start.size() - rest_.size())};
  }

  // Each item takes at least a byte, so a false count ends at the section's end.
  template <typename ReadItem>
  void each(const ReadItem& read_item) {
    for (auto count = number(); count > 0; --count) read_item();
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail(Code::InvalidArgument, "malformed Wasm at byte {}: {}", offset_, cause);
  }

 private:
  Bytes take(std::uint64_t size) {
    if (size > rest_.size()) refuse("it is cut short");
    const Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    offset_ += size;
    return taken;
  }

  Bytes rest_;
  std::size_t offset_;
};

// Gathers a Linkage within limits, since a few bytes can stand for many long names.
class LinkageBuilder {
 public:
  void add_import_name(std::string_view name) { add(linkage.interface.imports, name); }
  void add_export_name(std::string_view name) { add(linkage.interface.exports, name); }

  void add_import(std::string_view module, std::string_view name, std::string_view type) {
    constexpr std::size_t kMaxBytes = std::size_t{32} << 20;
    bytes_ += sizeof(WasmImport) + module.size() + name.size() + type.size();
    if (bytes_ > kMaxBytes) fail(Code::InvalidArgument, "the Wasm has too many imports to list");
    linkage.imports.push_back({std::string(module), std::string(name), std::string(type)});
  }

  Linkage linkage;

 private:
  static void add(std::vector<std::string>& names, std::string_view name) {
    constexpr std::size_t kMaxNames = 1'000'000;  // The engines' own limit on imports, and on exports.
    if (names.size() == kMaxNames) {
      fail(Code::InvalidArgument, "the Wasm has more imports or exports than the limit of {}", kMaxNames);
    }
    names.emplace_back(name);
  }

  std::size_t bytes_ = 0;
};

// Names alone can be read from Wasm whose types are of a later proposal.
enum class Detail : std::uint8_t { Names, Types };

// Gives `read` each section's id and content. It returns whether it has read that section, which must then be used up.
void read_sections(Bytes wasm, const std::function<bool(std::uint8_t id, WasmReader&)>& read);

Linkage read_module(Bytes wasm, Detail detail);
Linkage read_component(Bytes wasm, Detail detail);

namespace module_section {
inline constexpr std::uint8_t kType = 1, kImport = 2, kFunction = 3, kExport = 7;
}
namespace component_section {
inline constexpr std::uint8_t kAlias = 6, kType = 7, kImport = 10, kExport = 11;
}

}  // namespace wherry
