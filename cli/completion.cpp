#include "completion.h"

#include <algorithm>
#include <functional>

#include "sys/text.h"

namespace wherry::cli {
namespace {

using Path = std::vector<std::string>;  // The subcommands that lead to a command.
using Visitor = std::function<void(const CommandSummary&, const Path&)>;

void visit(const CommandSummary& command, const Path& path, const Visitor& visitor) {
  visitor(command, path);
  for (const auto& subcommand : command.subcommands) {
    Path longer = path;
    longer.push_back(subcommand.name);
    visit(subcommand, longer, visitor);
  }
}

std::vector<std::string> operands_of(const CommandSummary& command) {
  std::vector<std::string> words = command.choices;
  std::ranges::transform(command.subcommands, std::back_inserter(words), &CommandSummary::name);
  return words;
}

// Shell code that bash and zsh share. From $typed, the words before the cursor, and $previous and $current, it sets
// $offers; empty means files.
std::string choose_offers(const CommandSummary& tool) {
  std::vector<std::string> routes;
  std::string cases;
  visit(tool, {}, [&](const CommandSummary& command, const Path& path) {
    const std::string route = path.empty() ? "" : "/" + join(path, "/");
    if (!path.empty()) routes.push_back(route);
    std::vector<std::string> flags;
    for (const auto& flag : command.flags) {
      for (const auto& name : flag.names) {
        flags.push_back(name);
        if (flag.takes_value) cases += text("    '{} {} '*) offers='{}' ;;\n", route, name, join(flag.choices, " "));
      }
    }
    cases += text("    '{} '*' -') offers='{}' ;;\n", route, join(flags, " "));
    cases += text("    '{} '*) offers='{}' ;;\n", route, join(operands_of(command), " "));
  });
  return text(R"(  local route='' offers='' word
  for word in "${{typed[@]}}"; do
    case "$route/$word" in {}) route="$route/$word" ;; esac
  done
  case "$route $previous ${{current:0:1}}" in
{}  esac
)",
              join(routes, "|"), cases);
}

std::string bash_script(const CommandSummary& tool) {
  return text(R"(_wherry() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}}
  local typed=("${{COMP_WORDS[@]:0:COMP_CWORD}}")
{}  mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$current")
}}
complete -o default -F _wherry wherry
)",
              choose_offers(tool));
}

std::string zsh_script(const CommandSummary& tool) {
  return text(R"(#compdef wherry
_wherry() {{
  local current=${{words[CURRENT]}} previous=${{words[CURRENT - 1]}}
  local -a typed=("${{(@)words[1,CURRENT - 1]}}")
{}  if [[ -n $offers ]]; then compadd -- ${{=offers}}; else _files; fi
}}
if [[ ${{funcstack[1]}} == _wherry ]]; then _wherry "$@"; else compdef _wherry wherry; fi
)",
              choose_offers(tool));
}

std::string fish_string(const std::string& raw) {
  std::string quoted = "'";
  for (const char c : raw) quoted += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return quoted + "'";
}

std::string fish_script(const CommandSummary& tool) {
  std::string script;
  visit(tool, {}, [&](const CommandSummary& command, const Path& path) {
    std::vector<std::string> conditions;
    for (const auto& name : path) conditions.push_back("__fish_seen_subcommand_from " + name);
    const std::vector<std::string> operands = operands_of(command);
    if (!operands.empty()) conditions.push_back("not __fish_seen_subcommand_from " + join(operands, " "));
    const std::string start = "complete -c wherry -n " + fish_string(join(conditions, "; and "));

    for (const auto& next : command.subcommands)
      script += text("{} -f -a {} -d {}\n", start, next.name, fish_string(next.help));
    if (!command.choices.empty()) script += text("{} -f -a '{}'\n", start, join(command.choices, " "));
    for (const auto& flag : command.flags) {
      script += start;
      for (const auto& name : flag.names)
        script += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      if (flag.takes_value) script += flag.choices.empty() ? " -r" : text(" -x -a '{}'", join(flag.choices, " "));
      script += text(" -d {}\n", fish_string(flag.help));
    }
  });
  return script;
}

}  // namespace

std::string completion_script(const std::string& shell, const CommandSummary& tool) {
  if (shell == "fish") return fish_script(tool);
  return shell == "zsh" ? zsh_script(tool) : bash_script(tool);
}

}  // namespace wherry::cli
