#include "source/entrypoint.h"

#include "fuzz.h"
#include "oci/image.h"

void wherry::fuzz(std::string_view input) {
  const auto lines = split(input, '\n');
  const std::vector<std::string> args(lines.begin(), lines.end());
  if (make_entrypoint(args, Oci{}).func.empty()) std::abort();
  may_refuse([&] { guest_environment(args, "/work"); });
  normalize_reference(input);
  percent_decode(input);
}
