#include "options/options.h"

#include "../../engines/shipped_options.h"
#include "fuzz.h"

// The node's TOML, then an annotation's key and value, with `|` between them.
void wherry::fuzz(std::string_view input) {
  auto parts = split(input, '|');
  parts.resize(3);
  const EngineInfo engine{.name = "any", .version = "1", .options = shipped_options()};
  may_refuse([&] {
    const Options node = parse_options(engine, parts[0]);
    const Options pod =
        parse_options(engine, parts[0], {{text("{}{}", kAnnotationPrefix, parts[1]), std::string(parts[2])}});
    if (pod.network > node.network || pod.allow_native > node.allow_native || pod.cache_dir != node.cache_dir)
      std::abort();
  });
}
