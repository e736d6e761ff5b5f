#include "fuzz.h"
#include "oci/image.h"
#include "oci/spec.h"

void wherry::fuzz(std::string_view input) {
  may_refuse([&] {
    const Spec spec = parse_spec(input, "/bundle");
    // The jail reads the document that the shim wrote out, and must come to the same result.
    if (parse_spec(spec.document, "/bundle").document != spec.document) std::abort();
  });
  may_refuse([&] { parse_exec_process(input, {}); });
  may_refuse([&] { parse_resources(input); });
  may_refuse([&] { parse_index(input); });
  may_refuse([&] { config_vouches_for(parse_image_config(input), parse_manifest(input).layers); });
}
