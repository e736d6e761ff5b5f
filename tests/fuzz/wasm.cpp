#include "wherry/wasm.h"

#include "fuzz.h"

void wherry::fuzz(std::string_view input) {
  format_of(as_bytes(input));
  may_refuse([&] { read_interface(as_bytes(input)); });
  may_refuse([&] { parse_linkage(as_bytes(input)); });
}
