// `wherry doctor`. Each check prints one line for each thing it looked at, and a fix under each that is wrong.
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "cache/store.h"
#include "io/program_output.h"
#include "io/terminal.h"
#include "node/commands.h"
#include "node/k3s.h"
#include "node/runtimes.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "sys/process.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

using Version = std::vector<unsigned>;

constexpr std::uint64_t kLowDiskSpace = std::uint64_t{256} << 20;
constexpr const char* kReinstall = "run `wherry install`, then restart containerd";

// The numbers that lead a text such as `v1.7.24~ds1` or `6.1.0-18-amd64`.
Version parse_version(std::string_view version) {
  if (version.starts_with('v')) version.remove_prefix(1);
  Version numbers;
  for (const auto part : split(version.substr(0, version.find_first_not_of("0123456789.")), '.')) {
    numbers.push_back(parse_number<unsigned>(part).value_or(0));
  }
  return numbers;
}

// A shim with options that containerd will give it.
struct Setup {
  std::string runtime;  // Empty for a shim that no runtime runs, as `ctr` may.
  Shim shim;
  std::string toml;
  Options options;
};

class Doctor {
 public:
  explicit Doctor(const NodePaths& paths) : paths_(paths), config_path_(config_path(paths.config)) {}

  bool examine() {
    attempt("kernel", "run this on the node itself", [&] { check_kernel(); });
    attempt("cgroups", "mount the cgroups at /sys/fs/cgroup", [&] { check_cgroups(); });
    attempt("containerd", "install containerd 1.7.7 or later, and put it on the PATH", [&] { check_containerd(); });
    attempt("shim", "install the shims, or name their folder with --shim-dir", [&] { check_shims(); });
    attempt("config", "correct the file, or name the right one with --config", [&] { check_config(); });
    for (const Shim& shim : shims_) {
      const auto runs_it = [&](const Setup& setup) { return setup.shim.engine == shim.engine; };
      if (std::ranges::none_of(setups_, runs_it)) setups_.push_back({"", shim, "", Options()});
    }
    for (const Setup& setup : setups_) check_native(setup);
    for (const Setup& setup : setups_) {
      if (setup.shim.abilities && !setup.shim.abilities->compiles) continue;
      attempt("cache", "let root own it and nobody else write to it, or set cache_dir",
              [&] { check_cache(setup.options); });
    }
    for (const Setup& setup : setups_) {
      attempt("engine", text("install the {} shim and its libraries again", setup.shim.engine),
              [&] { check_engine(setup); });
    }
    say("{}", faults_ == 0 ? "This node can run Wasm." : text("Found {} fault{}.", faults_, faults_ == 1 ? "" : "s"));
    return faults_ == 0;
  }

 private:
  // Runtimes often share a setting, which is reported once.
  bool report(const char* verdict, std::string_view topic, const std::string& finding, const std::string& fix) {
    if (!reported_.insert(finding).second) return false;
    say("{:<7} {:<10} {}", verdict, topic, finding);
    if (!fix.empty()) say("{:<18} Fix: {}", "", fix);
    return true;
  }
  void ok(std::string_view topic, const std::string& finding) { report("ok", topic, finding, ""); }
  void warn(std::string_view topic, const std::string& finding, const std::string& fix) {
    report("warning", topic, finding, fix);
  }
  void fault(std::string_view topic, const std::string& finding, const std::string& fix) {
    if (report("FAULT", topic, finding, fix)) ++faults_;
  }

  template <typename Check>
  void attempt(std::string_view topic, const std::string& fix, const Check& run_check) {
    try {
      run_check();
    } catch (const std::exception& error) {
      fault(topic, error.what(), ::geteuid() == 0 ? fix : "run this as root; if that fails too, " + fix);
    }
  }

  // k3s brings its own containerd and runc.
  std::optional<std::string> find_program(const std::string& name) const {
    const auto bundled = find_executable(fs::path("/var/lib/rancher/k3s/data/current/bin") / name);
    return is_k3s(paths_.config) && bundled ? bundled : find_executable(name);
  }

  void check_kernel() {
    utsname system{};
    check(::uname(&system), "read the kernel's version");
    const std::string name = text("Linux {}", std::string_view(system.release));
    if (parse_version(system.release) < Version{5, 12}) {
      fault("kernel", name + " is too old", "upgrade to Linux 5.12 or later");
    } else if (::prctl(PR_GET_SECCOMP) < 0) {
      fault("kernel", name + " has no seccomp", "use a kernel with CONFIG_SECCOMP_FILTER");
    } else {
      ok("kernel", name);
    }
  }

  void check_cgroups() {
    const auto unified = read_if_exists(AT_FDCWD, "/sys/fs/cgroup/cgroup.controllers");
    std::vector<std::string> missing{"cpu", "memory", "pids"};
    if (!unified) missing.insert(missing.end(), {"devices", "freezer"});
    std::erase_if(missing, [&](const std::string& controller) {
      return unified ? std::ranges::count(split(trim(*unified), ' '), controller) > 0
                     : fs::exists("/sys/fs/cgroup/" + controller + "/tasks");
    });
    const char* name = unified ? "cgroup v2" : "cgroup v1";
    if (missing.empty()) return ok("cgroups", name);
    fault("cgroups", text("{} lacks the controllers {}", name, join(missing, ", ")),
          "enable them on the kernel's command line (cgroup_enable=NAME), and mount them under /sys/fs/cgroup");
  }

  void check_containerd() {
    const auto program = find_program("containerd");
    if (!program) fail(Code::NotFound, "containerd is not on the PATH");
    // It prints its name, its package, its version and its revision.
    const std::string banner = output_of({*program, "--version"});
    const auto words = split(trim(banner), ' ');
    const std::string_view version = words.size() > 2 ? words[2] : "";
    if (parse_version(version) < Version{1, 7, 7}) {
      fault("containerd", text("{} is version {}, which is too old", *program, version), "upgrade to 1.7.7 or later");
    } else {
      ok("containerd", text("{} is version {}", *program, version));
    }
    containerd_ = *program;
  }

  void check_shims() {
    shims_ = find_shims(paths_.shim_dir);
    if (shims_.empty()) fail(Code::NotFound, "found no Wherry shim");
    for (const Shim& shim : shims_) {
      const auto usual = shim.default_path();
      if (!usual) {
        warn("shim", shim.path + " is not on the usual PATH, so `ctr` may not find it", "link it into /usr/local/bin");
      } else if (!shim_at(*usual)) {
        fault("shim", text("{} is not Wherry's, and containerd finds it before {}", *usual, shim.path), "remove it");
      } else {
        ok("shim", *usual);
      }
    }
  }

  void check_config() {
    const ContainerdConfig files = ContainerdConfig::load(config_path_);
    // Only containerd knows for sure how its version merges and migrates the files.
    ContainerdConfig config = files;
    if (containerd_ && fs::exists(config_path_)) {
      config.files = {{config_path_, output_of({*containerd_, "--config", config_path_, "config", "dump"})}};
      ok("config", text("containerd accepts {}", config_path_));
    }
    check_daemon(files);
    if (config.cri_is_disabled()) {
      return warn("config", "CRI is turned off, so only ctr and its like can run Wasm",
                  "for Kubernetes, take it out of disabled_plugins");
    }
    const std::vector<Runtime> runtimes = find_runtimes(config, shims_);
    for (const Shim& shim : shims_) {
      if (std::ranges::none_of(runtimes, [&](const Runtime& runtime) { return runtime.shim.engine == shim.engine; })) {
        fault("runtime", text("no runtime runs Wherry's {} shim, so no pod can use it", shim.engine), kReinstall);
      }
    }
    for (const Runtime& runtime : runtimes) {
      attempt("runtime", "correct its options", [&] { check_runtime(config, runtime); });
    }
  }

  void check_daemon(const ContainerdConfig& config) {
    const std::string socket = config.socket();
    if (!fs::is_socket(socket)) {
      return fault("containerd", text("it is not running: there is no socket {}", socket), "start containerd");
    }
    for (const TomlFile& file : config.files) {
      if (fs::exists(file.path()) && fs::last_write_time(file.path()) > fs::last_write_time(socket)) {
        warn("config", file.path() + " has changed since containerd started", "restart containerd");
      }
    }
  }

  void check_runtime(const ContainerdConfig& config, const Runtime& runtime) {
    const Options options = options_of(config, runtime.name);
    const std::string toml = config.runtime_options(runtime.name);
    try {
      if (runtime.shim.abilities) runtime.shim.check_options(toml);
    } catch (const Error& error) {
      fail(error.code(), "the runtime {}: {}", runtime.name, error.what());
    }
    setups_.push_back({runtime.name, runtime.shim, toml, options});
    if (passes_annotations(config.runtime_strings(runtime.name, "pod_annotations"))) {
      return ok("runtime", text("{} runs {}", runtime.name, runtime.shim.runtime_type()));
    }
    warn("runtime", text("{} drops the pods' {} annotations", runtime.name, kAnnotationPattern),
         text("add \"{}\" to its pod_annotations, as `wherry install` does", kAnnotationPattern));
  }

  void check_native(const Setup& setup) {
    const Options& options = setup.options;
    if (!options.allow_native) {
      if (TomlFile("the options", setup.toml).has({"allow_native"})) return;
      return warn("native", text("{} limits the network, so it runs no native sidecars", setup.runtime),
                  "set allow_native: true runs them free of those limits, and false keeps refusing them");
    }
    const auto names =
        options.oci_runtime.empty() ? std::vector<std::string>{"crun", "runc"} : std::vector{options.oci_runtime};
    for (const auto& name : names) {
      if (const auto path = find_program(name)) return ok("native", *path + " can run native containers");
    }
    warn("native", text("found no {}, so native sidecars cannot run", join(names, " or ")),
         "install it, or set oci_runtime to its path");
  }

  void check_cache(const Options& options) {
    const std::string& folder = options.cache_dir;
    fs::path existing = folder;
    while (!fs::exists(existing)) existing = existing.parent_path();
    struct statvfs disk{};
    check(::statvfs(existing.c_str(), &disk), "look at {}", existing.string());
    const std::uint64_t free = disk.f_bavail * disk.f_frsize;
    const std::size_t entries = fs::exists(folder + "/entries") ? Store(folder).list().size() : 0;
    if (!fs::is_directory(existing)) {
      fault("cache", existing.string() + " is not a folder", "remove it, or set cache_dir");
    } else if ((disk.f_flag & ST_RDONLY) != 0) {
      fault("cache", folder + " is mounted read-only", "mount it without that, or set cache_dir");
    } else if ((disk.f_flag & ST_NOEXEC) != 0) {
      warn("cache", folder + " is mounted noexec, so each container holds its own copy of its code",
           "mount it without that, or set cache_dir");
    } else if (free < kLowDiskSpace) {
      warn("cache", text("{} has only {} free", folder, size_text(free)), "make room, or set cache_dir");
    } else {
      ok("cache", text("{}: {} compiled, {} free", folder, entries, size_text(free)));
    }
  }

  void check_engine(const Setup& setup) {
    if (!setup.shim.abilities) {
      return warn("engine", setup.shim.path + " does not describe itself, so its options and engine go unchecked",
                  "build it with this release of the library");
    }
    for (const Finding& finding : setup.shim.diagnose(setup.toml)) {
      if (finding.level == Finding::Level::Ok) ok(finding.subject, finding.text);
      if (finding.level == Finding::Level::Warning) warn(finding.subject, finding.text, finding.remedy);
      if (finding.level == Finding::Level::Fault) fault(finding.subject, finding.text, finding.remedy);
    }
  }

  const NodePaths& paths_;
  std::string config_path_;
  std::optional<std::string> containerd_;
  std::vector<Shim> shims_;
  std::vector<Setup> setups_;
  std::set<std::string> reported_;
  int faults_ = 0;
};

}  // namespace

bool doctor(const NodePaths& paths) { return Doctor(paths).examine(); }

}  // namespace wherry::cli
