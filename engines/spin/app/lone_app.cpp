#include "locked_app.h"

namespace wherry::spin {

App lone_app(Content source, std::string name) {
  const std::string id = "http-trigger1-component";  // What Spin calls the inline component of a first trigger.
  App app;
  app.name = std::move(name);
  app.triggers.push_back({"/...", id});
  app.components.push_back({id, std::move(source)});
  return app;
}

}  // namespace wherry::spin
