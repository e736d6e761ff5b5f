// The imports and exports of a component. Of its types, all that matters here is whether an import of one needs a
// provider: an interface that holds only records and the like links without any.
#include "oci/wasm_reader.h"

namespace wherry {
namespace {

constexpr int kMaxTypeDepth = 32;

std::string read_name(WasmReader& reader) {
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

Sort read_sort(WasmReader& reader) {
  const auto sort = static_cast<Sort>(reader.byte());
  if (sort > Sort::Instance) reader.refuse("an import or export is of an unknown kind");
  if (sort == Sort::Core) reader.byte();
  return sort;
}

// What is imported or exported.
struct Item {
  Sort sort = Sort::Core;
  std::optional<std::uint64_t> type;  // Unset for a new resource.

  bool is_more_than_types() const { return sort == Sort::Type ? !type : sort != Sort::Instance; }
};

Item read_item(WasmReader& reader) {
  constexpr std::uint8_t fresh_resource = 1;
  const Sort sort = read_sort(reader);
  if (sort == Sort::Type && reader.byte() == fresh_resource) return {sort, std::nullopt};
  return {sort, reader.number()};
}

Sort read_alias(WasmReader& reader) {
  constexpr std::uint8_t outer = 2;
  const Sort sort = read_sort(reader);
  const std::uint8_t target = reader.byte();
  if (target > outer) reader.refuse("an alias is of an unknown kind");
  reader.number();
  if (target == outer) {
    reader.number();
  } else {
    reader.name();
  }
  return sort;
}

// A value's type is one number: an index, or a primitive's code.
void skip_optional_type(WasmReader& reader) {
  if (reader.byte() != 0) reader.number();
}

void skip_fields(WasmReader& reader) {
  reader.each([&] {
    reader.name();
    reader.number();
  });
}

void skip_plain_type(WasmReader& reader) {
  constexpr std::uint8_t first_primitive = 0x73;
  constexpr std::uint8_t last_primitive = 0x7F;
  const std::uint8_t code = reader.byte();
  if (code >= first_primitive && code <= last_primitive) return;
  switch (code) {
    case 0x64:  // An error context.
      return;
    case 0x72:  // A record.
      return skip_fields(reader);
    case 0x71:  // A variant.
      return reader.each([&] {
        reader.name();
        skip_optional_type(reader);
        skip_optional_type(reader);
      });
    case 0x6F:  // A tuple.
      return reader.each([&] { reader.number(); });
    case 0x6E:  // Flags.
    case 0x6D:  // An enum.
      return reader.each([&] { reader.name(); });
    case 0x67:  // A list of a fixed length.
    case 0x63:  // A map.
      reader.number();
      [[fallthrough]];
    case 0x70:  // A list.
    case 0x6B:  // An option.
    case 0x69:  // An owned handle.
    case 0x68:  // A borrowed one.
      reader.number();
      return;
    case 0x6A:  // A result.
      skip_optional_type(reader);
      [[fallthrough]];
    case 0x66:  // A stream.
    case 0x65:  // A future.
      return skip_optional_type(reader);
    case 0x3F:  // A resource, with its destructor.
      reader.number();
      return skip_optional_type(reader);
    case 0x40:  // A function.
    case 0x43:  // An async one.
      skip_fields(reader);
      if (reader.byte() != 0) return skip_fields(reader);
      reader.number();
      return;
    default:
      reader.refuse("a type is of an unknown kind");
  }
}

// Whether it is an instance's type that holds more than types.
bool read_type(WasmReader& reader, int depth) {
  constexpr std::uint8_t component = 0x41;
  constexpr std::uint8_t instance = 0x42;
  if (!reader.skip_if(component) && !reader.skip_if(instance)) {
    skip_plain_type(reader);
    return false;
  }
  if (depth == kMaxTypeDepth) reader.refuse("its types are nested too deeply");
  bool needs_provider = false;
  reader.each([&] {
    switch (reader.byte()) {
      case 0x01:
        read_type(reader, depth + 1);
        break;
      case 0x02:
        read_alias(reader);
        break;
      case 0x03:  // An import.
      case 0x04:  // An export.
        read_name(reader);
        needs_provider |= read_item(reader).is_more_than_types();
        break;
      default:
        reader.refuse("a declaration is of an unknown kind");
    }
  });
  return needs_provider;
}

class ComponentReader {
 public:
  explicit ComponentReader(Detail detail) : has_types_(detail == Detail::Types) {}

  bool read(std::uint8_t id, WasmReader& section) {
    if (id == component_section::kImport) {
      section.each([&] { read_import(section); });
    } else if (id == component_section::kExport) {
      section.each([&] { read_export(section); });
    } else if (id == component_section::kType && has_types_) {
      section.each([&] { needs_provider_.push_back(read_type(section, 0)); });
    } else if (id == component_section::kAlias && has_types_) {
      section.each([&] { count(read_alias(section)); });
    } else {
      return false;
    }
    return true;
  }

  Linkage finish() {
    found_.linkage.is_component = true;
    return std::move(found_.linkage);
  }

 private:
  // Such a type is not followed to its source, so an import of it gets the benefit of the doubt.
  void count(Sort sort) {
    if (sort == Sort::Type) needs_provider_.push_back(false);
  }

  void read_import(WasmReader& reader) {
    const std::string name = read_name(reader);
    const Item item = read_item(reader);
    found_.add_import_name(name);
    const bool is_full_instance =
        item.sort == Sort::Instance && item.type && *item.type < needs_provider_.size() && needs_provider_[*item.type];
    if (has_types_ && (item.is_more_than_types() || is_full_instance)) found_.add_import(name, "", "");
    count(item.sort);
  }

  void read_export(WasmReader& reader) {
    found_.add_export_name(read_name(reader));
    count(read_sort(reader));
    reader.number();
    if (reader.byte() != 0) read_item(reader);
  }

  bool has_types_;
  std::vector<bool> needs_provider_;  // For each type, by its index.
  LinkageBuilder found_;
};

}  // namespace

Linkage read_component(Bytes wasm, Detail detail) {
  ComponentReader component(detail);
  read_sections(wasm, [&](std::uint8_t id, WasmReader& section) { return component.read(id, section); });
  return component.finish();
}

}  // namespace wherry
