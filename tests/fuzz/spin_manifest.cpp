#include <algorithm>

#include "fuzz.h"
#include "spin/app/manifest.h"

void wherry::fuzz(std::string_view input) {
  may_refuse([&] {
    // The shim opens these files before it reads the app, which must then need no other.
    const std::vector<std::string> paths = spin::component_paths(input);
    for (const spin::Component& component : spin::read_manifest(input, "/", spin::Listing::Nothing).components) {
      if (std::ranges::count(paths, std::get<spin::ByPath>(component.source).path) != 1) std::abort();
    }
  });
}
