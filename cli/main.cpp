// The command lines of `wherry` and of its other name, `oci-tar-builder`.
#include <CLI/CLI.hpp>
#include <filesystem>
#include <map>
#include <memory>

#include "completion.h"
#include "image/commands.h"
#include "io/terminal.h"
#include "node/commands.h"
#include "run/run.h"
#include "sys/files.h"
#include "sys/process.h"

namespace wherry::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

// For the help and the completions. A shim that was built on the library may have any other name.
constexpr const char* kEngines = "wasmtime|spin|wasmedge|wasmer|wamr";

// CLI11 would let a list take the operands that follow it, and would split a value like `[a,b]`.
void add_repeatable(CLI::App& command, const std::string& names, std::vector<std::string>& values,
                    const std::string& form, const std::string& help) {
  command.add_option(names, values, help)->type_name(form)->allow_extra_args(false);
}

// The type's name lists the choices, which is where the completions find them.
CLI::Option* add_choice(CLI::App& command, const std::string& names, std::string& value,
                        const std::vector<std::string>& choices, const std::string& help) {
  return command.add_option(names, value, help)
      ->type_name(join(choices, "|"))
      ->check(CLI::IsMember(choices).description(""));
}

CLI::App& with_shim_dir(CLI::App& command, NodePaths& paths) {
  command.add_option("--shim-dir", paths.shim_dir, "Look for shims only in this folder")->type_name("FOLDER");
  return command;
}

void add_run(CLI::App& tool, NodePaths& paths) {
  const auto request = std::make_shared<RunRequest>();
  CLI::App& command = *tool.add_subcommand("run", "Run Wasm or an image here, as a pod would, without containerd");
  command
      .add_option("target", request->target,
                  "A Wasm file, a spin.toml, or an OCI archive or layout; #NAME calls that export")
      ->type_name("PATH")
      ->required();
  command.add_option("args", request->args, "The guest's arguments, after --")->type_name("TEXT");
  add_repeatable(command, "-e,--env", request->env, "NAME[=VALUE]", "Set an environment variable, or pass one on");
  add_repeatable(command, "-v,--volume", request->volumes, "SOURCE:/DEST[:ro]", "Show the guest a folder or file");
  add_repeatable(command, "-l,--listen", request->listen, "[ADDRESS:]PORT",
                 "Listen there; for a handler, 127.0.0.1:8080 by default");
  add_repeatable(command, "--option", request->options, "KEY=VALUE", "Set one of the shim's options");
  command.add_option("-w,--workdir", request->workdir, "The guest's working directory")->type_name("PATH");
  command.add_option("-m,--memory", request->memory, "A pod's memory limit, such as 128Mi")->type_name("SIZE");
  command
      .add_option("--engine", request->engine,
                  text("The engine; {} by default, and spin for a Spin app", kDefaultEngine))
      ->type_name(kEngines);
  command.add_flag("--watch", request->watch, "Take up the file whenever it is rebuilt");
  with_shim_dir(command, paths).callback([=, &paths] { run_guest(*request, paths.shim_dir); });
}

void add_pack(CLI::App& tool, NodePaths& paths) {
  static const std::map<std::string, ImageFormat> formats{
      {"wasm", ImageFormat::Wasm}, {"artifact", ImageFormat::Artifact}, {"rootfs", ImageFormat::Rootfs}};
  const auto request = std::make_shared<PackRequest>();
  const auto format = std::make_shared<std::string>("wasm");
  CLI::App& command = *tool.add_subcommand("pack", "Write Wasm files or a Spin app as an OCI archive");
  command
      .add_option("wasm", request->wasm, "Modules or components, of which the first is the entrypoint; or a spin.toml")
      ->type_name("FILE")
      ->required();
  command.add_option("-t,--tag", request->tag, "The image's name")->type_name("NAME")->required();
  command.add_option("-o,--output", request->output, "The archive, or - for stdout")->type_name("FILE")->required();
  add_choice(command, "--format", *format, {"wasm", "artifact", "rootfs"}, "The kind of image; wasm by default");
  add_repeatable(command, "-f,--file", request->files, "SOURCE[:/DEST]", "Add a file or folder to the container");
  add_repeatable(command, "-l,--layer", request->layers, "TYPE=FILE", "Add a layer of this media type");
  add_repeatable(command, "-e,--env", request->env, "NAME=VALUE", "Set an environment variable");
  add_repeatable(command, "--arg", request->args, "TEXT", "Add a default argument");
  add_repeatable(command, "--annotation", request->annotations, "KEY=VALUE", "Annotate the manifest");
  command.add_option("--export", request->export_name, "Call this export instead of the default")->type_name("NAME");
  command.add_flag("--compress", request->compress, "Compress the layer of files");
  with_shim_dir(command, paths).callback([=, &paths] {
    request->format = formats.at(*format);
    pack(*request, paths.shim_dir);
  });
}

void add_convert(CLI::App& tool) {
  const auto request = std::make_shared<ConvertRequest>();
  request->input = request->output = "-";
  CLI::App& command = *tool.add_subcommand("convert", "Make a Wasm artifact into an image that ctr and pods run");
  command.add_option("input", request->input, "An OCI archive or layout; stdin by default")->type_name("PATH");
  command.add_option("-o,--output", request->output, "The new archive; stdout by default")->type_name("FILE");
  command.add_option("-t,--tag", request->tag, "The image's name; the input's by default")->type_name("NAME");
  command.add_option("--select", request->select, "Which of several images: a name, tag or digest")->type_name("NAME");
  command.callback([=] { convert(*request); });
}

void add_inspect(CLI::App& tool, NodePaths& paths) {
  const auto request = std::make_shared<InspectRequest>();
  CLI::App& command = *tool.add_subcommand("inspect", "Say what Wasm or an archive holds, and what can run it");
  command
      .add_option("input", request->input, "A Wasm file, a spin.toml, an archive or layout of images, or - for stdin")
      ->type_name("PATH")
      ->required();
  const CLI::Option* check = command.add_flag("--check")->description("Exit with 1 unless its containers would start");
  add_repeatable(command, "--engine", request->engines, kEngines, "Ask this engine, and not the others");
  command.add_option("--options", request->options_file, "The shim's options, as TOML")->type_name("FILE");
  command.add_option("--command", request->command, "The container's command, such as #func")->type_name("TEXT");
  command.add_flag("--json", request->as_json, "Print JSON");
  with_shim_dir(command, paths).callback([=, &paths] {
    if (!inspect(*request, paths.shim_dir) && check->as<bool>()) throw CLI::RuntimeError(kFailed);
  });
}

CLI::App& add_node_command(CLI::App& parent, const std::string& name, const std::string& help, NodePaths& paths) {
  CLI::App& command = *parent.add_subcommand(name, help);
  command.add_option("-c,--config", paths.config, "containerd's configuration; the running one's by default")
      ->type_name("FILE");
  return command;
}

void add_setup(CLI::App& tool, NodePaths& paths) {
  const auto add_edit = [&](CLI::App& command, void (*edit)(const NodePaths&, bool)) {
    const CLI::Option* dry_run = command.add_flag("-n,--dry-run")->description("Show the changes without making them");
    command.callback([=, &paths] { edit(paths, dry_run->as<bool>()); });
  };
  add_edit(with_shim_dir(add_node_command(tool, "install", "Register the shims with containerd", paths), paths),
           install);
  add_edit(add_node_command(tool, "uninstall", "Take out what install added", paths), uninstall);
  add_node_command(tool, "install-on-node", "Copy Wherry to the node and install it, from the installer's pod", paths)
      .group("")  // Only the image calls it, so neither the help nor the completions list it.
      ->callback([&] { install_on_node(paths.config); });

  CLI::App& check = add_node_command(tool, "doctor", "Check this node, and give the fix for each fault", paths);
  const CLI::Option* run = check.add_flag("--run")->description("Also run a guest with each runtime");
  with_shim_dir(check, paths).callback([=, &paths] {
    if (!doctor(paths, run->as<bool>())) throw CLI::RuntimeError(kFailed);
  });
}

void add_cache(CLI::App& tool, NodePaths& paths) {
  CLI::App& cache = *tool.add_subcommand("cache", "Manage the node's compiled code")->require_subcommand(1);

  CLI::App& list = add_node_command(cache, "list", "List the entries, the most recently used first", paths);
  const CLI::Option* json = list.add_flag("--json")->description("Print JSON");
  list.callback([=, &paths] { list_cache(paths, json->as<bool>()); });

  const auto pruning = std::make_shared<PruneRequest>();
  CLI::App& prune = add_node_command(cache, "prune", "Remove entries; by default those unused for a week", paths);
  prune.add_flag("--all", pruning->all, "Remove every entry");
  prune.add_option("--keep", pruning->keep_size, "Keep at most this much, such as 512MiB")->type_name("SIZE");
  prune.add_option("--unused-for", pruning->unused_for, "Remove what is unused this long, such as 72h")
      ->type_name("TIME");
  prune.callback([=, &paths] { prune_cache(paths, *pruning); });

  const auto warming = std::make_shared<WarmRequest>();
  CLI::App& warm = with_shim_dir(add_node_command(cache, "warm", "Compile ahead of a rollout", paths), paths);
  warm.add_option("target", warming->targets, "Wasm files, OCI archives, or names of images in containerd")
      ->type_name("NAME")
      ->required();
  add_repeatable(warm, "--engine", warming->engines, kEngines,
                 text("Compile for this engine; {} by default", kDefaultEngine));
  warm.add_option("--address", warming->address, "containerd's socket; the configured one by default")
      ->type_name("FILE");
  warm.add_option("--namespace", warming->containerd_namespace, "containerd's namespace; k8s.io by default")
      ->type_name("NAME");
  warm.callback([=, &paths] {
    if (!warm_cache(paths, *warming)) throw CLI::RuntimeError(kFailed);
  });
}

CommandSummary summarize(const CLI::App& command) {
  CommandSummary summary{command.get_name(), command.get_description(), {}, {}, {}};
  for (const CLI::Option* option : command.get_options()) {
    FlagSummary flag{{}, option->get_description(), option->get_items_expected_max() > 0, {}};
    const std::string type = option->get_type_name();
    if (const auto choices = split(type, '|'); choices.size() > 1) flag.choices.assign(choices.begin(), choices.end());
    for (const auto& name : option->get_snames()) flag.names.push_back("-" + name);
    for (const auto& name : option->get_lnames()) flag.names.push_back("--" + name);
    if (flag.names.empty()) {
      summary.choices = flag.choices;
    } else {
      summary.flags.push_back(flag);
    }
  }
  for (const CLI::App* subcommand : command.get_subcommands({})) {
    if (!subcommand->get_group().empty()) summary.subcommands.push_back(summarize(*subcommand));
  }
  return summary;
}

void add_completion(CLI::App& tool) {
  const auto shell = std::make_shared<std::string>();
  CLI::App& command = *tool.add_subcommand("completion", "Print a shell's completion script");
  add_choice(command, "shell", *shell, {"bash", "zsh", "fish"}, "The shell")->required();
  command.callback([=, &tool] { write_all(STDOUT_FILENO, completion_script(*shell, summarize(tool)), "the output"); });
}

void define_wherry(CLI::App& tool, NodePaths& paths) {
  tool.description("Run Wasm, package it as images, and set up a node to run them")->require_subcommand(0, 1);
  add_run(tool, paths);
  add_pack(tool, paths);
  add_convert(tool);
  add_inspect(tool, paths);
  add_setup(tool, paths);
  add_cache(tool, paths);
  add_completion(tool);
  tool.callback([&] {
    if (tool.get_subcommands().empty()) throw CLI::CallForHelp();
  });
}

void define_tar_builder(CLI::App& tool) {
  const auto request = std::make_shared<TarBuilderRequest>();
  tool.description("Write REPO/NAME:TAG as an OCI archive, with the flags of runwasi's tool");
  tool.add_option("-r,--repo", request->repo, "The image's repository")->required();
  tool.add_option("-n,--name", request->name, "The image's name; the entrypoint is NAME.wasm")->required();
  tool.add_option("-t,--tag", request->tag, "The image's tag")->required();
  tool.add_option("-o,--out-path", request->output, "The archive; NAME.tar by default")->type_name("FILE");
  add_repeatable(tool, "-m,--module", request->modules, "FILE", "Add a module or component");
  add_repeatable(tool, "-l,--layer", request->layers, "TYPE=FILE", "Add a layer of this media type");
  tool.add_option("-c,--components", request->components, "Add the .wasm files of a folder")->type_name("FOLDER");
  tool.add_flag("-a,--as-artifact", request->as_artifact, "Write a CNCF Wasm OCI artifact");
  tool.callback([=] { build_tar(*request); });
}

int run_tool(int argc, char** argv) {
  const bool tar_builder = argc > 0 && std::filesystem::path(argv[0]).filename() == "oci-tar-builder";
  raise_descriptor_limit();  // An image may have hundreds of layers, and each is held open.
  NodePaths paths;
  CLI::App tool("", tar_builder ? "oci-tar-builder" : "wherry");
  tool.set_version_flag("-V,--version", "wherry " WHERRY_TOOL_VERSION);
  if (tar_builder) {
    define_tar_builder(tool);
  } else {
    define_wherry(tool, paths);
  }
  try {
    tool.parse(argc, argv);
    return 0;
  } catch (const CLI::RuntimeError& error) {
    return error.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return tool.exit(error) == 0 ? 0 : kBadUsage;
  }
}

}  // namespace
}  // namespace wherry::cli

int main(int argc, char** argv) {
  try {
    return wherry::cli::run_tool(argc, argv);
  } catch (const std::exception& error) {
    wherry::cli::remark("error: {}", std::string_view(error.what()));
    return wherry::cli::kFailed;
  }
}
