#include "shape.h"

#include <unistd.h>

#include <algorithm>
#include <string>

#include "wherry/error.h"

namespace wherry {
namespace {

// Beyond these no instance could start anyway.
constexpr std::uint64_t kMostMemoriesOrTables = 1 << 16;
constexpr std::uint64_t kMostPages = 1 << 24;
constexpr std::uint64_t kMostElements = std::uint64_t{1} << 32;

[[noreturn]] void reject(const std::string& cause) { throw Error(Code::DataLoss, kLoading + (": " + cause)); }

std::uint32_t capped_count(std::uint64_t count) { return std::min(count, kMostMemoriesOrTables); }

}  // namespace

ShapeTrailer trailer_of(const Shape& shape) {
  const bridge::Resources& resources = shape.resources;
  return {
      shape.component,  shape.outline.handler,          shape.outline.concurrent,         resources.memories,
      resources.tables, resources.largest_memory_pages, resources.largest_table_elements, shape.tier == Tier::Quick};
}

Shape shape_of(const Blob& compiled) {
  ShapeTrailer trailer{};
  const auto offset = static_cast<off_t>(compiled.size() - sizeof trailer);
  if (::pread(compiled.fd(), trailer.data(), sizeof trailer, offset) != sizeof trailer) reject("it is truncated");

  const auto [component, handler, concurrent, memories, tables, pages, elements, quick] = trailer;
  if (component > 1 || handler > component || concurrent > component || quick > 1) reject("its trailer is damaged");
  return {.component = component != 0,
          .outline = {.handler = handler != 0, .concurrent = concurrent != 0},
          .resources = {.memories = capped_count(memories),
                        .tables = capped_count(tables),
                        .largest_memory_pages = std::min(pages, kMostPages),
                        .largest_table_elements = std::min(elements, kMostElements)},
          .tier = quick != 0 ? Tier::Quick : Tier::Optimised};
}

}  // namespace wherry
