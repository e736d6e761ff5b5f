#include <set>

#include "sys/fail.h"
#include "wherry/wasm.h"

namespace wherry {
namespace {

constexpr std::size_t kMaxNames = 1'000'000;  // The engines' own limit on imports, and on exports.

constexpr std::uint8_t kModuleImportSection = 2;
constexpr std::uint8_t kModuleExportSection = 7;
constexpr std::uint8_t kComponentImportSection = 10;
constexpr std::uint8_t kComponentExportSection = 11;

class Reader {
 public:
  Reader(Bytes bytes, std::size_t offset) : rest_(bytes), offset_(offset) {}

  bool at_end() const { return rest_.empty(); }
  std::uint8_t byte() { return take(1)[0]; }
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

void add_name(std::vector<std::string>& names, std::string_view name) {
  if (names.size() == kMaxNames) {
    fail(Code::InvalidArgument, "the Wasm has more imports or exports than the limit of {}", kMaxNames);
  }
  names.emplace_back(name);
}

void skip_value_type(Reader& reader) {
  constexpr std::uint8_t nullable_reference = 0x63;
  constexpr std::uint8_t reference = 0x64;
  constexpr std::uint8_t shared = 0x65;
  constexpr std::uint8_t exact = 0x62;
  if (reader.skip_if(nullable_reference) || reader.skip_if(reference)) reader.skip_if(exact);
  reader.skip_if(shared);
  reader.number();
}

void skip_limits(Reader& reader) {
  constexpr unsigned has_maximum = 1;
  constexpr unsigned has_page_size = 8;
  const std::uint8_t flags = reader.byte();
  reader.number();
  if ((flags & has_maximum) != 0) reader.number();
  if ((flags & has_page_size) != 0) reader.number();
}

void skip_module_import_type(Reader& reader) {
  switch (reader.byte()) {
    case 0x00:  // A function.
    case 0x20:  // A function of an exact type.
      reader.number();
      break;
    case 0x01:  // A table.
      skip_value_type(reader);
      skip_limits(reader);
      break;
    case 0x02:  // A memory.
      skip_limits(reader);
      break;
    case 0x03:  // A global.
      skip_value_type(reader);
      reader.byte();
      break;
    case 0x04:  // An exception tag.
      reader.byte();
      reader.number();
      break;
    default:
      reader.refuse("an import is of an unknown kind");
  }
}

// The compact encodings give one module's name for a list of items.
std::string_view read_module_import(Reader& reader) {
  const std::string_view module = reader.name();
  const std::string_view item = reader.name();
  if (item.empty() && reader.skip_if(0x7F)) {
    reader.each([&] {
      reader.name();
      skip_module_import_type(reader);
    });
  } else if (item.empty() && reader.skip_if(0x7E)) {
    skip_module_import_type(reader);
    reader.each([&] { reader.name(); });
  } else {
    skip_module_import_type(reader);
  }
  return module;
}

std::string_view read_module_export(Reader& reader) {
  const std::string_view name = reader.name();
  reader.byte();
  reader.number();
  return name;
}

std::string read_component_name(Reader& reader) {
  constexpr std::uint8_t with_options = 2;
  constexpr std::uint8_t version_suffix = 1;
  const std::uint8_t form = reader.byte();
  if (form > with_options) reader.refuse("a name is of an unknown form");
  std::string name(reader.name());
  if (form != with_options) return name;
  const bool versioned = name.find('@') != std::string::npos;
  reader.each([&] {
    const std::uint8_t option = reader.byte();
    const std::string_view value = reader.name();
    if (option == version_suffix && versioned) name += value;
  });
  return name;
}

enum class Sort : std::uint8_t { Core, Function, Value, Type, Component, Instance };

Sort read_sort(Reader& reader) {
  const auto sort = static_cast<Sort>(reader.byte());
  if (sort > Sort::Instance) reader.refuse("an import or export is of an unknown kind");
  if (sort == Sort::Core) reader.byte();
  return sort;
}

void skip_component_type(Reader& reader) {
  constexpr std::uint8_t fresh_resource = 1;
  if (read_sort(reader) == Sort::Type && reader.byte() == fresh_resource) return;
  reader.number();
}

std::string read_component_import(Reader& reader) {
  std::string name = read_component_name(reader);
  skip_component_type(reader);
  return name;
}

std::string read_component_export(Reader& reader) {
  std::string name = read_component_name(reader);
  read_sort(reader);
  reader.number();
  if (reader.byte() != 0) skip_component_type(reader);
  return name;
}

}  // namespace

void for_each_section(Bytes wasm, const std::function<void(const WasmSection&)>& visit) {
  const Format format = format_of(wasm);
  if (format != Format::Module && format != Format::Component) {
    fail(Code::InvalidArgument, "not a binary Wasm module or component");
  }
  for (Reader file(wasm.subspan(kWasmHeaderSize), kWasmHeaderSize); !file.at_end();) visit(file.section());
}

WasmInterface read_interface(Bytes wasm) {
  const bool component = format_of(wasm) == Format::Component;
  WasmInterface interface;
  std::set<std::string_view> modules;
  for_each_section(wasm, [&](const WasmSection& found) {
    const std::uint8_t id = found.id;
    Reader section(found.content, found.content.data() - wasm.data());
    if (component && id == kComponentImportSection) {
      section.each([&] { add_name(interface.imports, read_component_import(section)); });
    } else if (component && id == kComponentExportSection) {
      section.each([&] { add_name(interface.exports, read_component_export(section)); });
    } else if (!component && id == kModuleImportSection) {
      section.each([&] {
        const std::string_view module = read_module_import(section);
        if (modules.insert(module).second) add_name(interface.imports, module);
      });
    } else if (!component && id == kModuleExportSection) {
      section.each([&] { add_name(interface.exports, read_module_export(section)); });
    } else {
      return;
    }
    if (!section.at_end()) section.refuse("a section is longer than its content");
  });
  return interface;
}

}  // namespace wherry
