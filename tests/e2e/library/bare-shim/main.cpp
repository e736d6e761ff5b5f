// An engine that enforces nothing and runs no code, with a runner of its own. Each guest exits with the option `code`.
#include <wherry/shim_main.h>

#include <cstdio>
#include <cstdlib>

namespace {

constexpr wherry::Option<std::uint32_t> kCode{"code", 7};
const wherry::Option<std::string> kAilment{"ailment"};

class Bare final : public wherry::Engine {
 public:
  wherry::EngineInfo info() const override {
    return {.name = "bare", .version = "1", .runner = "bare-runner", .options = {kCode, kAilment}};
  }

  wherry::Outcome run(const wherry::RuntimeContext& context) override {
    return wherry::Exit{static_cast<int>(context.options().get(kCode))};
  }

  std::vector<wherry::Finding> diagnose(const wherry::Options& options) override {
    using enum wherry::Finding::Level;
    std::puts("a library's chatter");
    const std::string ailment = options.get(kAilment);
    if (ailment == "error") throw wherry::Error(wherry::Code::Unavailable, "the device is gone");
    if (ailment == "crash") std::abort();
    if (ailment.empty()) return {{Ok, "device", "seen by " PROGRAM}};
    return {{ailment == "worn" ? Warning : Fault, "device", "it is " + ailment, "replace it"}};
  }
};

}  // namespace

int main(int argc, char** argv) {
  Bare engine;
  return wherry::shim_main(engine, argc, argv);
}
