#include "options/options.h"

#include <algorithm>
#include <functional>
#include <sstream>

#include "options/listen_address.h"
#include "options/option_values.h"
#include "options/options_table.h"
#include "options/options_text.h"
#include "sys/fail.h"
#include "wherry/host_patterns.h"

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

ByteSize parse_stack_size(const std::string& value) {
  const ByteSize size = parse_size(value);
  if (size.bytes < (64U << 10) || size.bytes > (1U << 30)) {
    fail(Code::InvalidArgument, "{} is not between 64KiB and 1GiB", quote(value));
  }
  return size;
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
bool only_on(const Options& node, Options& pod) {
  return pod.*Member || !(node.*Member);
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
  std::function<void(Options&, const Value&)> assign;
  std::function<bool(const Options& node, Options& pod)> narrow = nullptr;  // Null keeps the key from pods.
  bool is_list = false;
};

std::vector<Key> library_keys() {
  using O = Options;
  return {
      {"preopens", set_list<&O::preopens, parse_preopen>, fewer_preopens, true},
      {"network", set<&O::network, parse_switch>, only_off<&O::network>},
      {"allowed_hosts", set_list<&O::allowed_hosts, parse_host_pattern>, fewer_hosts, true},
      {"listen", set_list<&O::listen, checked_listen_address>, anything, true},
      {"disabled_proposals", set_list<&O::disabled_proposals, parse_proposal>, add_proposals, true},
      {"stack_size", set<&O::stack_size, parse_stack_size>, anything},
      {"cache_dir", set<&O::cache_dir, parse_absolute_path>},
      {"cache_size", set<&O::cache_size, parse_size>},
      {"compile_jobs", set_count<&O::compile_jobs, 1>},
      {"compile_memory", set<&O::compile_memory, parse_size>},
      {"compile_timeout", set<&O::compile_timeout, parse_duration>},
      {"wait_for_compile", set<&O::wait_for_compile, parse_switch>, only_on<&O::wait_for_compile>},
      {"allow_native", set<&O::allow_native, parse_switch>, only_off<&O::allow_native>},
      {"oci_runtime", set<&O::oci_runtime, std::identity{}>},
      {"SystemdCgroup", set<&O::systemd_cgroup, parse_switch>},
      {"systemd_cgroup", set<&O::systemd_cgroup, parse_switch>},
      {"log_level", set<&O::log_level, parse_log_level>},
  };
}

// Reads a value of the type that it is called with.
struct ParseLike {
  const Value& value;

  OptionValue operator()(bool /*type*/) const { return parse_switch(value.single()); }
  OptionValue operator()(std::uint32_t /*type*/) const { return parse_count(value.single()); }
  OptionValue operator()(ByteSize /*type*/) const { return parse_size(value.single()); }
  OptionValue operator()(std::chrono::milliseconds /*type*/) const { return parse_duration(value.single()); }
  OptionValue operator()(const std::string& /*type*/) const { return value.single(); }
  OptionValue operator()(const Paths& /*type*/) const { return Paths{value.each(parse_absolute_path)}; }
};

bool pod_may_have(PodMay rule, const OptionValue& node, const OptionValue& pod) {
  const auto is_unchosen = [](const OptionValue& value) {
    return std::visit([](const auto& held) { return held == std::remove_cvref_t<decltype(held)>{}; }, value);
  };
  if (rule == PodMay::Lower) return is_unchosen(node) || (!is_unchosen(pod) && pod <= node);
  return rule == PodMay::Set || pod <= node;
}

Key key_for(const AnyOption& option) {
  const auto value_in = [&option](const Options& options) {
    const auto found = options.own.find(option.name);
    return found == options.own.end() ? option.fallback : found->second;
  };
  Key key{.name = option.name,
          .assign =
              [&option](Options& options, const Value& value) {
                options.own[std::string(option.name)] = std::visit(ParseLike{value}, option.fallback);
              },
          .is_list = std::holds_alternative<Paths>(option.fallback)};
  if (option.pod != PodMay::Nothing) {
    key.narrow = [&option, value_in](const Options& node, Options& pod) {
      return pod_may_have(option.pod, value_in(node), value_in(pod));
    };
  }
  return key;
}

// The keys borrow from `engine`. Another engine's are checked like its own, so a file is valid for all or for none.
std::vector<Key> keys_of(const EngineInfo& engine) {
  std::vector<Key> keys = library_keys();
  for (const auto* list : {&engine.options, &engine.ignored_options}) {
    for (const AnyOption& option : *list) {
      if (std::ranges::count(keys, option.name, &Key::name) == 0) keys.push_back(key_for(option));
    }
  }
  return keys;
}

const Key& find_key(const std::vector<Key>& keys, std::string_view name) {
  const auto key = std::ranges::find(keys, name, &Key::name);
  if (key != keys.end()) return *key;
  std::vector<std::string> names;
  names.reserve(keys.size());
  for (const Key& known : keys) names.emplace_back(known.name);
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

Options read_node_options(const std::vector<Key>& keys, const toml::table& table) {
  Options options;
  for (const auto& [name, node] : table) {
    // These are meant for containerd, which passes them on. k3s sets BinaryName to the shim's own path.
    if (name == "ConfigPath" || name == "TypeUrl" || name == "BinaryName") continue;
    try {
      find_key(keys, name.str()).assign(options, from_toml(node));
    } catch (const Error& error) {
      fail(error.code(), "option {}: {}", quote(name.str()), error.what());
    }
  }
  // Nothing holds native code to the network's limits, so any image could lift them by bringing some.
  if (!table.contains("allow_native")) options.allow_native = options.network && !options.allowed_hosts;
  return options;
}

}  // namespace

toml::table parse_options_table(std::string_view document) {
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

bool Options::enabled(Proposal proposal) const { return std::ranges::count(disabled_proposals, proposal) == 0; }

Options parse_library_options(std::string_view toml) {
  const std::vector<Key> keys = library_keys();
  toml::table table = parse_options_table(toml);
  for (auto entry = table.begin(); entry != table.end();) {
    entry = std::ranges::count(keys, entry->first.str(), &Key::name) == 0 ? table.erase(entry) : std::next(entry);
  }
  return read_node_options(keys, table);
}

Options parse_options(const EngineInfo& engine, std::string_view toml, const Annotations& annotations) {
  const std::vector<Key> keys = keys_of(engine);
  Options options = read_node_options(keys, parse_options_table(toml));
  const Options node = options;
  for (const auto& [name, annotation] : annotations) {
    if (!name.starts_with(kAnnotationPrefix)) continue;
    try {
      const Key& key = find_key(keys, std::string_view(name).substr(kAnnotationPrefix.size()));
      if (key.narrow == nullptr) fail(Code::PermissionDenied, "only the node may set this option");
      key.assign(options, from_annotation(annotation, key.is_list));
      if (!key.narrow(node, options)) {
        fail(Code::PermissionDenied, "{} asks for more than the node allows", quote(annotation));
      }
    } catch (const Error& error) {
      fail(error.code(), "annotation {}: {}", quote(name), error.what());
    }
  }
  if (!options.network && !options.listen.empty()) fail(Code::PermissionDenied, "listen is set, and network is false");
  return options;
}

std::string options_text(const EngineInfo& engine, const Annotations& options) {
  const std::vector<Key> keys = keys_of(engine);
  toml::table table;
  for (const auto& [name, written] : options) {
    const auto key = std::ranges::find(keys, name, &Key::name);
    const Value value = from_annotation(written, key != keys.end() && key->is_list);
    toml::array items;
    for (const std::string& item : value.items) items.push_back(item);
    if (value.is_list) {
      table.insert(name, std::move(items));
    } else {
      table.insert(name, value.items.front());
    }
  }
  std::ostringstream written;
  written << table;
  return written.str();
}

void require_enforced(const EngineInfo& engine, const Options& options) {
  const auto require = [&](bool is_set, bool is_enforced, const char* key) {
    if (!is_set || is_enforced) return;
    fail(Code::FailedPrecondition, "the option {} is set, and the engine {} cannot enforce it", key, engine.name);
  };
  require(options.preopens != Options().preopens, engine.enforces.preopens, "preopens");
  require(!options.network, engine.enforces.network, "network");
  require(options.network && options.allowed_hosts, engine.enforces.allowed_hosts, "allowed_hosts");
}

Settings::Settings(const EngineInfo& engine, std::string node_toml, const Annotations& all_annotations)
    : toml(std::move(node_toml)), annotations(all_annotations), options(parse_options(engine, toml, annotations)) {
  std::erase_if(annotations, [](const auto& entry) { return !entry.first.starts_with(kAnnotationPrefix); });
}

}  // namespace wherry
