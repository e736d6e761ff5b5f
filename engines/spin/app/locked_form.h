// A locked app as a parsed document. A spin.toml is read by way of this form too, so that one set of rules judges both.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "app.h"
#include "field.h"

namespace wherry::spin {

// How the document refers to content: by `digest` and `inline`, or by a `source` that is an absolute path.
enum class References : std::uint8_t { Digests, Paths };

App read_locked_form(const Field& root, References references, const Retained& retained);

// The refusals that a spin.toml meets before it has this form.
[[noreturn]] void refuse_dependencies(const Field& dependencies);
[[noreturn]] void refuse_middleware(const Field& place);

}  // namespace wherry::spin
