// The imports and exports of a core module, with the types of its functions.
#include <set>
#include <utility>

#include "oci/wasm_reader.h"

namespace wherry {
namespace {

void skip_value_type(WasmReader& reader) {
  constexpr std::uint8_t nullable_reference = 0x63;
  constexpr std::uint8_t reference = 0x64;
  constexpr std::uint8_t shared = 0x65;
  constexpr std::uint8_t exact = 0x62;
  if (reader.skip_if(nullable_reference) || reader.skip_if(reference)) reader.skip_if(exact);
  reader.skip_if(shared);
  reader.number();
}

void skip_limits(WasmReader& reader) {
  constexpr unsigned has_maximum = 1;
  constexpr unsigned has_page_size = 8;
  const std::uint8_t flags = reader.byte();
  reader.number();
  if ((flags & has_maximum) != 0) reader.number();
  if ((flags & has_page_size) != 0) reader.number();
}

const char* read_value_type(WasmReader& reader) {
  const std::uint8_t first = reader.peek();
  skip_value_type(reader);
  switch (first) {
    case 0x7F:
      return "i32";
    case 0x7E:
      return "i64";
    case 0x7D:
      return "f32";
    case 0x7C:
      return "f64";
    case 0x7B:
      return "v128";
    default:
      return "ref";
  }
}

struct Type {
  std::string text;
  std::size_t parameter_count = 0;
};

Type read_function_type(WasmReader& reader) {
  Type type{"("};
  reader.each([&] { type.text.append(type.parameter_count++ == 0 ? "" : ", ").append(read_value_type(reader)); });
  type.text += ')';
  const char* separator = " -> ";
  reader.each([&] { type.text.append(std::exchange(separator, ", ")).append(read_value_type(reader)); });
  return type;
}

// A host's functions are of types that stand alone, and a type with relatives never equals one of those.
Type read_type(WasmReader& reader, bool has_relatives) {
  constexpr std::uint8_t open = 0x50;
  constexpr std::uint8_t final = 0x4F;
  has_relatives |= reader.peek() == open;
  if (reader.skip_if(open) || reader.skip_if(final)) {
    reader.each([&] {
      reader.number();
      has_relatives = true;
    });
  }
  const auto skip_field = [&] {
    skip_value_type(reader);
    reader.byte();
  };
  Type type;
  switch (reader.byte()) {
    case 0x60:
      type = read_function_type(reader);
      break;
    case 0x5F:  // A struct.
      reader.each(skip_field);
      break;
    case 0x5E:  // An array.
      skip_field();
      break;
    default:
      reader.refuse("a type is of an unknown kind");
  }
  if (has_relatives) type.text += " among related types";
  return type;
}

class ModuleReader {
 public:
  explicit ModuleReader(Detail detail) : has_types_(detail == Detail::Types) {}

  bool read(std::uint8_t id, WasmReader& section) {
    if (id == module_section::kImport) {
      section.each([&] { read_imports(section); });
    } else if (id == module_section::kExport) {
      section.each([&] { read_export(section); });
    } else if (id == module_section::kType && has_types_) {
      section.each([&] { read_type_group(section); });
    } else if (id == module_section::kFunction && has_types_) {
      section.each([&] { functions_.push_back(read_type_index(section)); });
    } else {
      return false;
    }
    return true;
  }

  Linkage finish() { return std::move(found_.linkage); }

 private:
  struct ImportType {
    const char* kind = nullptr;  // Null for a function.
    std::uint32_t index = 0;
  };

  void read_type_group(WasmReader& reader) {
    constexpr std::uint8_t group = 0x4E;
    const std::uint64_t size = reader.skip_if(group) ? reader.number() : 1;
    for (std::uint64_t i = 0; i < size; ++i) types_.push_back(read_type(reader, size > 1));
  }

  std::uint32_t read_type_index(WasmReader& reader) const {
    const std::uint64_t index = reader.number();
    if (has_types_ && index >= types_.size()) reader.refuse("a function's type does not exist");
    return static_cast<std::uint32_t>(index);
  }

  ImportType read_import_type(WasmReader& reader) const {
    switch (reader.byte()) {
      case 0x00:
      case 0x20:  // A function of an exact type.
        return {.index = read_type_index(reader)};
      case 0x01:
        skip_value_type(reader);
        skip_limits(reader);
        return {"a table"};
      case 0x02:
        skip_limits(reader);
        return {"a memory"};
      case 0x03:
        skip_value_type(reader);
        reader.byte();
        return {"a global"};
      case 0x04:
        reader.byte();
        reader.number();
        return {"a tag"};
      default:
        reader.refuse("an import is of an unknown kind");
    }
  }

  // The compact encodings give one module's name for a list of items.
  void read_imports(WasmReader& reader) {
    const std::string_view module = reader.name();
    const std::string_view item = reader.name();
    if (item.empty() && reader.skip_if(0x7F)) {
      reader.each([&] {
        const std::string_view name = reader.name();
        add_import(module, name, read_import_type(reader));
      });
    } else if (item.empty() && reader.skip_if(0x7E)) {
      const ImportType type = read_import_type(reader);
      reader.each([&] { add_import(module, reader.name(), type); });
    } else {
      add_import(module, item, read_import_type(reader));
    }
    if (modules_.insert(module).second) found_.add_import_name(module);
  }

  void add_import(std::string_view module, std::string_view name, ImportType type) {
    if (!has_types_) return;
    if (type.kind != nullptr) return found_.add_import(module, name, type.kind);
    found_.add_import(module, name, types_[type.index].text);
    functions_.push_back(type.index);
  }

  void read_export(WasmReader& reader) {
    const std::string_view name = reader.name();
    const bool is_function = reader.byte() == 0;
    const std::uint64_t index = reader.number();
    found_.add_export_name(name);
    if (!has_types_ || !is_function) return;
    if (index >= functions_.size()) reader.refuse("an exported function does not exist");
    found_.linkage.parameter_counts.emplace(name, types_[functions_[index]].parameter_count);
  }

  bool has_types_;
  std::vector<Type> types_;
  std::vector<std::uint32_t> functions_;  // Their types.
  std::set<std::string_view> modules_;
  LinkageBuilder found_;
};

}  // namespace

Linkage read_module(Bytes wasm, Detail detail) {
  ModuleReader module(detail);
  read_sections(wasm, [&](std::uint8_t id, WasmReader& section) { return module.read(id, section); });
  return module.finish();
}

}  // namespace wherry
