// `wherry inspect`. It builds one report, which is printed as JSON or for people.
#include <algorithm>
#include <future>

#include "image/commands.h"
#include "image/image_guest.h"
#include "image/spin_report.h"
#include "image/verdicts.h"
#include "image/wasm_file.h"
#include "io/terminal.h"
#include "options/options.h"
#include "sys/files.h"

namespace wherry::cli {
namespace {

constexpr auto kPatience = std::chrono::seconds(3);

Json describe_wasm(const Content& content) {
  Json report{{"kind", "text"}, {"name", content.name()}, {"size", content.size()}};
  const Wasm wasm = content.format() == Format::Text ? Wasm() : read_wasm(content);
  if (content.format() != Format::Text) report["kind"] = wasm.is_component ? "component" : "module";
  report["imports"] = wasm.interface.imports;
  report["exports"] = wasm.interface.exports;
  return report;
}

const char* format_name(const Image& image) {
  if (image.locked_app() != nullptr) return "spin";
  if (image.config_type == media_type::kArtifactConfig) return "artifact";
  return image.has_wasm_layer() ? "wasm" : "rootfs";
}

Json describe_documents(const Image& image) {
  Json report{{"name", image.label()},
              {"digest", image.manifest.digest},
              {"format", format_name(image)},
              {"configType", image.config_type},
              {"os", image.platform().os},
              {"architecture", image.platform().architecture},
              {"command", image.command()},
              {"annotations", image.annotations},
              {"layers", Json::array()},
              {"wasm", Json::array()},
              {"engines", Json::object()},
              {"objections", Json::array()},
              {"judged", image.pick != Pick::Another}};
  for (const Descriptor& layer : image.layer_descriptors()) {
    report["layers"].push_back({{"title", display_name(layer)},
                                {"mediaType", layer.media_type},
                                {"digest", layer.digest},
                                {"size", layer.size}});
  }
  return report;
}

class Inspector {
 public:
  Inspector(const InspectRequest& request, std::vector<Shim> shims)
      : request_(request),
        shims_(std::move(shims)),
        options_(request.options_file.empty() ? "" : read_file(request.options_file, kMaxOptionsSize)) {}

  Json describe(const Input& input) const {
    if (input.wasm) return describe_file(*input.wasm);
    Json report{{"kind", "archive"}, {"starts", true}};
    for (const Image& image : input.images) {
      const Json described = describe_image(image);
      if (member(described, "starts") == false) report["starts"] = false;
      report["images"].push_back(described);
    }
    return report;
  }

 private:
  Json describe_file(const Content& content) const {
    Json report = describe_wasm(content);
    report["digest"] = content.digest();
    Candidate guest{File{content.name(), content.blob()}, {request_.command}};
    report["engines"] = ask_engines([&](const Shim& /*shim*/) { return guest; });
    report["starts"] = engines_agree(report["engines"]);
    return report;
  }

  Json describe_image(const Image& image) const {
    Json report = describe_documents(image);
    if (image.pick == Pick::Another) return report;
    const std::vector<std::string> command = request_.command.empty() ? image.command() : std::vector{request_.command};
    std::vector<std::string> layer_types;
    for (const Shim& shim : shims_) std::ranges::copy(types_of(shim), std::back_inserter(layer_types));
    const ImageGuest guest(image, command, layer_types);

    std::vector<Objection> objections = objections_to(image, command, guest.is_spin_app());
    std::ranges::copy(guest.objections(), std::back_inserter(objections));
    for (const auto& [id, problem, fix, is_fatal] : objections) {
      report["objections"].push_back({{"id", id}, {"problem", problem}, {"fix", fix}, {"fatal", is_fatal}});
    }
    for (const Content& file : guest.wasm()) {
      try {
        report["wasm"].push_back(describe_wasm(file));
      } catch (const Error&) {
        continue;  // If it matters, there is an objection.
      }
    }
    if (guest.app()) report["app"] = describe_app(*guest.app());
    if (guest.objections().empty()) {
      const auto guest_for = [&](const Shim& shim) {
        return guest.candidate_for(types_of(shim), shim.abilities->manifest);
      };
      report["engines"] =
          ask_engines(guest_for, guest.is_spin_app() ? "it is a Spin app" : "it takes none of the layers");
    }
    report["starts"] = std::ranges::none_of(objections, &Objection::is_fatal) && engines_agree(report["engines"]);
    return report;
  }

  static std::vector<std::string> types_of(const Shim& shim) {
    return shim.abilities ? shim.abilities->layer_types : std::vector<std::string>();
  }

  Json ask_engines(const std::function<std::optional<Candidate>(const Shim&)>& guest_for,
                   const char* reason_for_none = "") const {
    const auto ask = [&](const Shim& shim) {
      const std::optional<Candidate> guest = guest_for(shim);
      return guest ? ask_verdict(shim, *guest, options_, Depth::Engine) : Verdict{false, reason_for_none};
    };
    std::map<std::string, std::future<Verdict>> answers;
    for (const Shim& shim : shims_) {
      if (shim.abilities) answers[shim.engine] = std::async(std::launch::async, [&] { return ask(shim); });
    }
    Json engines = Json::object();
    for (auto& [engine, answer] : answers) {
      if (::isatty(STDERR_FILENO) != 0 && answer.wait_for(kPatience) != std::future_status::ready) {
        remark("{} is compiling it, to be sure", engine);
      }
      const auto [runs, reason] = answer.get();
      engines[engine]["runs"] = runs ? Json(*runs) : Json();
      if (!reason.empty()) engines[engine]["reason"] = reason;
    }
    return engines;
  }

  bool engines_agree(const Json& engines) const {
    const auto runs = [&](const Shim& shim) { return member(member(engines, shim.engine.c_str()), "runs") == true; };
    return request_.engines.empty() ? std::ranges::any_of(shims_, runs) : std::ranges::all_of(shims_, runs);
  }

  const InspectRequest& request_;
  std::vector<Shim> shims_;
  std::string options_;
};

std::string string_at(const Json& object, const char* key) { return member_as<std::string>(object, key); }

void print_field(std::string_view label, const std::vector<std::string>& lines) {
  for (const auto& line : lines) say("  {:<10} {}", std::exchange(label, ""), line);
}

void print_interface(const Json& wasm) {
  print_field("imports", wasm["imports"]);
  print_field("exports", wasm["exports"]);
}

void print_engines(const Json& engines) {
  for (const auto& [engine, verdict] : engines.items()) {
    const char* word = verdict["runs"] == true ? "runs it " : "cannot run it: ";
    const std::string all = (verdict["runs"].is_null() ? "cannot tell: " : word) + string_at(verdict, "reason");
    const auto lines = split(trim(all), '\n');
    print_field(engine, {lines.begin(), lines.end()});
  }
}

void print_file(const Json& report) {
  say("{}: a {} of {}", string_at(report, "name"), string_at(report, "kind"), size_text(report["size"]));
  print_field("digest", {string_at(report, "digest")});
  print_interface(report);
  print_engines(report["engines"]);
}

void print_image(const Json& report) {
  say("{}: an image in the {} format", string_at(report, "name"), string_at(report, "format"));
  print_field("digest", {string_at(report, "digest")});
  print_field("config", {string_at(report, "configType")});
  print_field("platform", {text("{}/{}", string_at(report, "os"), string_at(report, "architecture"))});
  print_field("command", {report["command"].dump()});
  for (const Json& layer : report["layers"]) {
    print_field("layer", {text("{}, {}, {}", string_at(layer, "title"), size_text(layer["size"]),
                               string_at(layer, "mediaType"))});
  }
  if (report.contains("app")) {
    for (const auto& [label, lines] : app_fields(report["app"])) print_field(label, lines);
  }
  for (const Json& wasm : report["wasm"]) {
    print_field(string_at(wasm, "kind"), {string_at(wasm, "name")});
    print_interface(wasm);
  }
  print_engines(report["engines"]);
  for (const Json& objection : report["objections"]) {
    print_field(objection["fatal"] == true ? "problem" : "warning",
                {string_at(objection, "problem"), "Fix: " + string_at(objection, "fix")});
  }
  if (report["judged"] == false) print_field("skipped", {"on this machine, containerd takes another of its index"});
  if (member(report, "starts") == true && report["objections"].empty()) print_field("problems", {"none"});
}

std::vector<Shim> shims_to_ask(std::vector<Shim> shims, const InspectRequest& request, const std::string& shim_dir) {
  for (const std::string& engine : request.engines) {
    if (std::ranges::count(shims, engine, &Shim::engine) > 0) continue;
    fail(Code::NotFound, "found no Wherry shim for {} {}", engine, search_place(shim_dir));
  }
  if (!request.engines.empty()) {
    std::erase_if(shims, [&](const Shim& shim) { return std::ranges::count(request.engines, shim.engine) == 0; });
  }
  if (shims.empty()) remark("note: found no Wherry shim {}, so no engine is judged", search_place(shim_dir));
  for (const Shim& shim : shims) {
    if (!shim.abilities) remark("note: {} does not say what it can run", shim.path);
  }
  return shims;
}

}  // namespace

bool inspect(const InspectRequest& request, const std::string& shim_dir) {
  // The shims answer while the input is read and checked.
  auto search = std::async(std::launch::async, find_shims, shim_dir);
  const Input found = read_input(request.input);
  const Json report = Inspector(request, shims_to_ask(search.get(), request, shim_dir)).describe(found);

  if (request.as_json) {
    print_json(report);
  } else if (found.wasm) {
    print_file(report);
  } else {
    for (const Json& image : report["images"]) print_image(image);
  }
  return report["starts"] == true;
}

}  // namespace wherry::cli
