// What the runtime must know of compiled code before it can create the engine that loads it.
#pragma once

#include <array>
#include <cstdint>

#include "bridge.h"
#include "wherry/engine.h"

namespace wherry {

inline constexpr const char* kLoading = "load the compiled code";

struct Outline {
  bool handler = false;     // It exports a wasi:http handler.
  bool concurrent = false;  // It uses WASI 0.3 or the component model's async features.

  bool operator==(const Outline&) const = default;
};

struct Shape {
  bool component = false;
  Outline outline{};
  bridge::Resources resources{};
  Tier tier = Tier::Optimised;
};

// It follows Wasmtime's own format in the compiled file.
using ShapeTrailer = std::array<std::uint64_t, 8>;

ShapeTrailer trailer_of(const Shape& shape);

// The compiler is not trusted, so this throws Code::DataLoss for a trailer that it cannot have meant, and caps the
// resources so that no sum or product of them overflows.
Shape shape_of(const Blob& compiled);

}  // namespace wherry
