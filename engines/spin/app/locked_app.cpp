#include "locked_app.h"

#include "locked_form.h"

namespace wherry::spin {

App read_locked_app(std::string_view json, const Retained& retained) {
  const std::string name = "the locked app";
  if (json.size() > kMaxLockedAppSize) {
    throw Error(Code::ResourceExhausted,
                name + " is larger than the limit of " + std::to_string(kMaxLockedAppSize >> 20) + " MiB");
  }
  return read_locked_form(Document(parse_json(json, name), name).root(), References::Digests, retained);
}

App lone_app(Content source, std::string name) {
  const std::string id = "http-trigger1-component";  // What Spin calls the inline component of a first trigger.
  App app;
  app.name = std::move(name);
  app.triggers.push_back({"/...", id});
  app.components.push_back({id, std::move(source)});
  return app;
}

}  // namespace wherry::spin
