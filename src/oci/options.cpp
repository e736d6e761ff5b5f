#include "oci/options.h"

#include <algorithm>
#include <array>
#include <functional>

#include "oci/option_values.h"
#include "oci/toml.h"
#include "sys/fail.h"

namespace wherry {
namespace {

// A value as text, which is how annotations come and how TOML's are passed on.
struct Value {
  std::vector<std::string> items;
  bool is_list = false;

  const std::string& single() const {
    if (is_list) fail(Code::InvalidArgument, "it takes one value, not a list");
    return items.front();
  }

  template <typename Parse>
  auto each(Parse parse) const {
    if (!is_list) fail(Code::InvalidArgument, "it takes a list, such as [{}]", quote(items.front()));
    std::vector<decltype(parse(""))> values;
    std::ranges::transform(items, std::back_inserter(values), parse);
    return values;
  }
};

bool parse_switch(const std::string& value) {
  if (value != "true" && value != "false") fail(Code::InvalidArgument, "{} is neither true nor false", quote(value));
  return value == "true";
}

std::uint32_t parse_count(const std::string& value, std::uint32_t least = 0) {
  const auto count = parse_number<std::uint32_t>(value);
  if (!count || *count < least) {
    fail(Code::InvalidArgument, "{} is not a whole number of {} or more", quote(value), least);
  }
  return *count;
}

template <auto Member, auto Parse>
void set(Options& options, const Value& value) {
  options.*Member = Parse(value.single());
}

template <auto Member, auto Parse>
void set_list(Options& options, const Value& value) {
  options.*Member = value.each(Parse);
}

template <auto Member, std::uint32_t Least = 0>
void set_count(Options& options, const Value& value) {
  options.*Member = parse_count(value.single(), Least);
}

// These get the node's options and the pod's wish, and say whether the pod may have it.

template <auto Member>
bool only_off(const Options& node, Options& pod) {
  return node.*Member || !(pod.*Member);
}

template <auto Member>
bool only_lower(const Options& node, Options& pod) {
  constexpr std::remove_cvref_t<decltype(node.*Member)> engines_choice{};
  return node.*Member == engines_choice || (pod.*Member != engines_choice && pod.*Member <= node.*Member);
}

template <typename T>
bool all_covered(const std::vector<T>& node, const std::vector<T>& pod) {
  return std::ranges::all_of(pod, [&](const T& narrow) {
    return std::ranges::any_of(node, [&](const T& wide) { return covers(wide, narrow); });
  });
}

// Leaving out a read-only folder must not make it writable through one that overlaps it.
bool fewer_preopens(const Options& node, Options& pod) {
  const auto keeps_read_only = [&](const Preopen& guarded) {
    return !guarded.read_only || std::ranges::count(pod.preopens, guarded) > 0 ||
           std::ranges::all_of(pod.preopens, [&](const Preopen& wanted) {
             return wanted.read_only || (std::ranges::count(node.preopens, wanted) > 0 && !exposes(wanted, guarded));
           });
  };
  return all_covered(node.preopens, pod.preopens) && std::ranges::all_of(node.preopens, keeps_read_only);
}

bool fewer_hosts(const Options& node, Options& pod) {
  return !node.allowed_hosts || (pod.allowed_hosts && all_covered(*node.allowed_hosts, *pod.allowed_hosts));
}

bool add_proposals(const Options& node, Options& pod) {
  std::ranges::copy(node.disabled_proposals, std::back_inserter(pod.disabled_proposals));
  return true;
}

bool anything(const Options& /*node*/, Options& /*pod*/) { return true; }

struct Key {
  std::string_view name;
  void (*assign)(Options&, const Value&);
  bool (*narrow)(const Options& node, Options& pod) = nullptr;  // Null keeps the key from pods.
  bool is_list = false;
};

using O = Options;
constexpr std::array kKeys{
    Key{"preopens", set_list<&O::preopens, parse_preopen>, fewer_preopens, true},
    Key{"network", set<&O::network, parse_switch>, only_off<&O::network>},
    Key{"allowed_hosts", set_list<&O::allowed_hosts, parse_host_pattern>, fewer_hosts, true},
    Key{"disabled_proposals", set_list<&O::disabled_proposals, parse_proposal>, add_proposals, true},
    Key{"http_requests_per_instance", set_count<&O::http_requests_per_instance>,
        only_lower<&O::http_requests_per_instance>},
    Key{"http_max_concurrency", set_count<&O::http_max_concurrency>, only_lower<&O::http_max_concurrency>},
    Key{"http_queue_length", set_count<&O::http_queue_length>, anything},
    Key{"http_queue_timeout", set<&O::http_queue_timeout, parse_duration>, anything},
    Key{"http_header_timeout", set<&O::http_header_timeout, parse_duration>, anything},
    Key{"http_idle_timeout", set<&O::http_idle_timeout, parse_duration>, anything},
    Key{"cache_dir", set<&O::cache_dir, parse_absolute_path>},
    Key{"cache_size", set<&O::cache_size, parse_size>},
    Key{"compile_jobs", set_count<&O::compile_jobs, 1>},
    Key{"compile_memory", set<&O::compile_memory, parse_size>},
    Key{"compile_timeout", set<&O::compile_timeout, parse_duration>},
    Key{"wait_for_compile", set<&O::wait_for_compile, parse_switch>, anything},
    Key{"allow_native", set<&O::allow_native, parse_switch>, only_off<&O::allow_native>},
    Key{"oci_runtime", set<&O::oci_runtime, std::identity{}>},
    Key{"plugin_dirs", set_list<&O::plugin_dirs, parse_absolute_path>},
    Key{"SystemdCgroup", set<&O::systemd_cgroup, parse_switch>},
    Key{"systemd_cgroup", set<&O::systemd_cgroup, parse_switch>},
    Key{"log_level", set<&O::log_level, parse_log_level>},
};

const Key& find_key(std::string_view name) {
  const auto* const key = std::ranges::find(kKeys, name, &Key::name);
  if (key != kKeys.end()) return *key;
  std::vector<std::string> names;
  names.reserve(kKeys.size());
  for (const Key& known : kKeys) names.emplace_back(known.name);
  fail(Code::InvalidArgument, "there is no such option; the options are {}", join(names, ", "));
}

std::string scalar_text(const toml::node& node) {
  if (const auto* string = node.as_string()) return string->get();
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* real = node.as_floating_point()) return text("{}", real->get());
  if (const auto* boolean = node.as_boolean()) return boolean->get() ? "true" : "false";
  fail(Code::InvalidArgument, "it takes no tables, dates or nested lists");
}

Value from_toml(const toml::node& node) {
  if (!node.is_array()) return {{scalar_text(node)}, false};
  Value list{{}, true};
  for (const auto& item : *node.as_array()) list.items.push_back(scalar_text(item));
  return list;
}

Value from_annotation(std::string_view annotation, bool is_list) {
  if (!is_list) return {{std::string(trim(annotation))}, false};
  Value list{{}, true};
  for (const auto item : split(trim(annotation), ',')) list.items.emplace_back(trim(item));
  return list;
}

toml::table parse_table(std::string_view document) {
  if (document.size() > kMaxOptionsSize) {
    fail(Code::InvalidArgument, "the options are larger than the limit of {} bytes", kMaxOptionsSize);
  }
  // toml++ recurses for each part of a dotted key, and has no limit of its own.
  constexpr long most_dots = 2000;
  if (std::ranges::count(document, '.') > most_dots) {
    fail(Code::InvalidArgument, "the options have more than the limit of {} dots", most_dots);
  }
  try {
    return toml::parse(document);
  } catch (const toml::parse_error& error) {
    fail(Code::InvalidArgument, "the options are not valid TOML: line {}: {}", error.source().begin.line,
         error.description());
  }
}

}  // namespace

bool Options::enabled(Proposal proposal) const { return std::ranges::count(disabled_proposals, proposal) == 0; }

Options parse_options(std::string_view toml, const std::map<std::string, std::string>& annotations) {
  Options options;
  for (const auto& [name, node] : parse_table(toml)) {
    // These are meant for containerd, which passes them on. k3s sets BinaryName to the shim's own path.
    if (name == "ConfigPath" || name == "TypeUrl" || name == "BinaryName") continue;
    try {
      find_key(name.str()).assign(options, from_toml(node));
    } catch (const Error& error) {
      fail(error.code(), "option {}: {}", quote(name.str()), error.what());
    }
  }

  const Options node = options;
  for (const auto& [name, annotation] : annotations) {
    if (!name.starts_with(kAnnotationPrefix)) continue;
    try {
      const Key& key = find_key(std::string_view(name).substr(kAnnotationPrefix.size()));
      if (key.narrow == nullptr) fail(Code::PermissionDenied, "only the node may set this option");
      key.assign(options, from_annotation(annotation, key.is_list));
      if (!key.narrow(node, options)) {
        fail(Code::PermissionDenied, "{} asks for more than the node allows", quote(annotation));
      }
    } catch (const Error& error) {
      fail(error.code(), "annotation {}: {}", quote(name), error.what());
    }
  }
  return options;
}

Settings::Settings(std::string node_toml, const std::map<std::string, std::string>& all_annotations)
    : toml(std::move(node_toml)), annotations(all_annotations), options(parse_options(toml, annotations)) {
  std::erase_if(annotations, [](const auto& entry) { return !entry.first.starts_with(kAnnotationPrefix); });
}

}  // namespace wherry
