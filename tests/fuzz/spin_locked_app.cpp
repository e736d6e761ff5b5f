#include "fuzz.h"
#include "spin/app/locked_app.h"

// The locked app, then the components to retain, with `|` between them.
void wherry::fuzz(std::string_view input) {
  auto parts = split(input, '|');
  parts.resize(2);
  may_refuse([&] {
    for (const spin::Component& component : spin::read_locked_app(parts[0], std::string(parts[1])).components) {
      if (!std::holds_alternative<spin::ByDigest>(component.source)) std::abort();
      for (const spin::AppFile& file : component.files) {
        const std::string path = "/" + file.path + "/";
        const bool escapes = path.starts_with("//") || path.find("/../") != std::string::npos;
        if (escapes || std::holds_alternative<spin::ByPath>(file.content)) std::abort();
      }
    }
  });
}
