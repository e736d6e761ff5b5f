// An engine that runs no Wasm. Each argument of the container is `prepare:COMMAND`, `load:COMMAND` or `run:COMMAND`,
// which it performs in that method, or `needs:FIELD`, or `idle`. It prints each command's result once it runs.
//
// Its compiled code is a list of the inputs' media types and sizes. Layers whose titles start alike, up to a `+`, form
// an artifact of that name. compile.h lists what a module can tell the compiler. With SCRIPTED_TIERS in the shim's
// environment, it has a quick tier. An app's manifest is a layer of the type test/manifest, or else /manifest, whose
// lines name Wasm files.
#include <algorithm>

#include "commands.h"
#include "compile.h"
#include "sys/files.h"
#include "sys/process.h"
#include "sys/text.h"
#include "wherry/shim_main.h"

namespace wherry::scripted {
namespace {

class Scripted final : public Engine {
 public:
  EngineInfo info() const override {
    EngineInfo info{
        .name = "scripted", .version = "1", .compilation = Compilation::Background, .enforces = {true, true, true}};
    if (environment_value("SCRIPTED_TIERS")) info.compilation = Compilation::Tiered;
    info.layer_types.insert(info.layer_types.end(), {"test/settings", "test/data", "test/manifest"});
    info.manifest = {.layer_type = "test/manifest", .file = "/manifest"};
    return info;
  }

  std::vector<std::string> wasm_files(std::string_view manifest) const override {
    const auto lines = split(manifest, '\n');
    return {lines.begin(), lines.end()};
  }

  std::vector<Artifact> artifacts(const Oci& image) const override {
    std::vector<Artifact> found;
    for (std::size_t layer = 0; layer < image.layers.size(); ++layer) {
      const auto& annotations = image.layers[layer].descriptor.annotations;
      const auto title = annotations.find("org.opencontainers.image.title");
      if (title == annotations.end() || title->second.find('+') == std::string::npos) continue;
      const std::string name = title->second.substr(0, title->second.find('+'));
      const auto known = std::ranges::find(found, name, &Artifact::name);
      (known != found.end() ? *known : found.emplace_back(Artifact{name, {}})).layers.push_back(layer);
    }
    return found;
  }

  void compile(const CompileJob& job) override {
    obey_module(job);
    if (job.tier == Tier::Quick) job.write(as_bytes("quick:"));
    std::vector<std::string> inputs;
    inputs.reserve(job.inputs.size());
    for (const auto& input : job.inputs)
      inputs.push_back(text("{}:{}", input.media_type, read_file(input.blob.path()).size()));
    job.write(as_bytes(join(inputs, ",")));
  }

  Needs prepare(const RuntimeContext& context) override {
    perform_all("prepare:", context);
    return {.blob_paths = is_told(context, "needs:blob_paths"),
            .relative_blob_paths = is_told(context, "needs:relative_blob_paths"),
            .private_folder = is_told(context, "needs:private_folder")};
  }

  void load(const RuntimeContext& context) override { perform_all("load:", context); }

  Outcome run(const RuntimeContext& context) override {
    perform_all("run:", context);
    if (is_told(context, "idle")) results_ += "ready\n";
    write_all(STDOUT_FILENO, results_, "the results");
    while (is_told(context, "idle")) ::pause();
    return Exit{};
  }

 private:
  static bool is_told(const RuntimeContext& context, std::string_view word) {
    return std::ranges::count(context.args(), word) > 0;
  }

  void perform_all(std::string_view prefix, const RuntimeContext& context) {
    for (const std::string_view argument : context.args()) {
      if (argument.starts_with(prefix)) results_ += perform(argument.substr(prefix.size()), context) + "\n";
    }
  }

  std::string results_;
};

}  // namespace
}  // namespace wherry::scripted

int main(int argc, char** argv) {
  wherry::scripted::Scripted engine;
  return wherry::shim_main(engine, argc, argv);
}
