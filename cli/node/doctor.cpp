// `wherry doctor`. Each check prints one line for each thing it looked at, and a fix under each that is wrong.
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "cache/store.h"
#include "io/terminal.h"
#include "node/commands.h"
#include "node/compiles.h"
#include "node/containerd_program.h"
#include "node/handlers.h"
#include "node/node.h"
#include "node/runtimes.h"
#include "node/trial.h"
#include "options/node_options.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "sys/process.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kLowDiskSpace = std::uint64_t{256} << 20;

// A shim with the options that it will have.
struct Setup {
  Runtime runtime;
  std::string table;
  Options options;

  std::string name() const { return runtime.name.empty() ? runtime.shim.engine : runtime.name; }
};

class Doctor {
 public:
  explicit Doctor(const NodePaths& paths) : paths_(paths), node_(Node::find(paths.config)) {}

  bool examine(bool run_guest) {
    attempt("kernel", "run this on the node itself", [&] { check_kernel(); });
    attempt("cgroups", "mount the cgroups at /sys/fs/cgroup", [&] { check_cgroups(); });
    attempt("containerd", "install containerd 1.7.7 or later, and put it on the PATH", [&] { check_containerd(); });
    attempt("shim", "install the shims, or name their folder with --shim-dir", [&] { check_shims(); });
    attempt("config", "correct the file, or name the right one with --config", [&] { check_config(); });
    const std::vector<Runtime> runtimes = with_unregistered(runtimes_, shims_);
    attempt("options", "let root read the folder", [&] { check_options_files(runtimes); });
    for (const Runtime& runtime : runtimes) {
      attempt("runtime", "correct its options", [&] { check_runtime(runtime); });
    }
    for (const Setup& setup : setups_) check_native(setup);
    for (const Setup& setup : setups_) {
      if (setup.runtime.shim.abilities && !setup.runtime.shim.abilities->compiles) continue;
      attempt("cache", "let root own it and nobody else write to it, or set cache_dir",
              [&] { check_cache(setup.options); });
    }
    attempt("compile", "let root read /run/wherry", [&] { pass_on(diagnose_compiles()); });
    for (const Setup& setup : setups_) {
      attempt("engine", text("install the {} shim and its libraries again", setup.runtime.shim.engine),
              [&] { check_engine(setup); });
    }
    for (const Setup& setup : setups_) {
      if (run_guest) attempt("run", "look for the shim's lines in containerd's log", [&] { check_guest(setup); });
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
    const auto program = node_.containerd() ? node_.containerd() : node_.find_program("containerd");
    if (!program) fail(Code::NotFound, "containerd is neither running nor on the PATH");
    const std::string version = containerd_version(*program);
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
      } else if (shim_at(*usual)) {
        ok("shim", *usual);
      } else if (shared_handlers(shim).empty()) {
        fault("shim", text("{} is not Wherry's, and containerd finds it before {}", *usual, shim.path), "remove it");
      } else {
        warn("shim", text("{} is not Wherry's, and `ctr` finds it before {}", *usual, shim.path),
             "remove it once no pod needs it");
      }
    }
  }

  void check_config() {
    const ContainerdConfig files = node_.load();
    config_ = files;
    // Only containerd knows for sure how its version merges and migrates the files.
    if (containerd_ && fs::exists(node_.config)) {
      config_.files = {dump_config(*containerd_, node_.config)};
      ok("config", text("containerd accepts {}", node_.config));
    }
    check_daemon(files);
    if (config_.cri_is_disabled()) {
      return warn("config", "CRI is turned off, so only ctr and its like can run Wasm",
                  "for Kubernetes, take it out of disabled_plugins");
    }
    runtimes_ = find_runtimes(config_, shims_);
    for (const Runtime& runtime : with_unregistered(runtimes_, shims_)) {
      if (!runtime.name.empty()) continue;
      fault("runtime", text("no runtime runs Wherry's {} shim, so no pod can use it", runtime.shim.engine),
            reinstall());
    }
    for (const Shim& shim : shims_) check_rivals(shim);
    // A dump gives every runtime a table of options.
    for (const Runtime& runtime : runtimes_) {
      if (files.has_options(runtime.name)) check_table(runtime);
    }
  }

  void check_rivals(const Shim& shim) {
    for (const std::string& handler : shared_handlers(shim)) {
      if (const auto rival = rival_in(config_, shim, handler)) {
        warn("runtime", text("{} runs {}, which is not Wherry's", handler, *rival),
             text("give pods the handler {}; or remove that shim and its runtime, {}", kOwnSpinHandler, reinstall()));
      }
    }
  }

  std::string reinstall() const { return text("run `wherry install`, then restart {}", node_.service()); }

  void check_daemon(const ContainerdConfig& config) {
    const std::string socket = config.socket();
    if (!fs::is_socket(socket)) {
      return fault("containerd", text("it is not running: there is no socket {}", socket), "start " + node_.service());
    }
    for (const Daemon& other : node_.daemon ? std::vector<Daemon>() : running_containerds()) {
      warn("config", text("the containerd that is running reads {}, not {}", other.config, node_.config),
           "leave out --config");
    }
    for (const TomlFile& file : config.files) {
      if (fs::exists(file.path()) && fs::last_write_time(file.path()) > fs::last_write_time(socket)) {
        warn("config", file.path() + " has changed since containerd started", "restart " + node_.service());
      }
    }
  }

  void check_table(const Runtime& runtime) {
    const bool is_generated =
        node_.author() == Author::Rancher && !config_.runtime_string(runtime.name, {"options", "BinaryName"}).empty();
    warn("runtime", text("{} has a table of options, so containerd fails its pods with hostUsers: false", runtime.name),
         is_generated ? text("{} adds it for a shim on its PATH; keep the shims elsewhere, such as in /opt/wherry/bin",
                             node_.distribution->name)
                      : text("move the options to {}, and remove the table", options_file_of(runtime.shim.engine)));
  }

  // A file that no shim reads looks like limits that are in force.
  void check_options_files(const std::vector<Runtime>& runtimes) {
    if (!fs::exists(kOptionsFolder)) return;
    for (const auto& entry : fs::directory_iterator(kOptionsFolder)) {
      const std::string path = entry.path();
      const auto reads_it = [&](const Runtime& runtime) { return options_file_of(runtime.shim.engine) == path; };
      const auto names_it = [&](const Runtime& runtime) {
        return config_.runtime_string(runtime.name, {"options", "ConfigPath"}) == path;
      };
      if (entry.path().extension() != ".toml" || std::ranges::any_of(runtimes, names_it)) continue;
      if (std::ranges::none_of(runtimes, reads_it)) {
        warn("options", "no shim reads " + path, "name it after the engine, as in " + options_file_of(kDefaultEngine));
      } else if (!entry.exists()) {
        fault("options", path + " is a link to nothing, so the defaults hold", "correct the link, or remove it");
      } else if (const auto file = stat_of(open_file(path, O_PATH).get());
                 file.st_uid != 0 || (file.st_mode & S_IWOTH) != 0) {
        fault("options", "others than root may write to " + path, "let root own it and nobody else write to it");
      }
    }
  }

  void check_runtime(const Runtime& runtime) {
    const Options options = options_of(config_, runtime);
    const std::string table = config_.runtime_options(runtime.name);
    const Setup setup{runtime, table, options};
    try {
      if (runtime.shim.abilities) runtime.shim.check_options(table);
    } catch (const Error& error) {
      fail(error.code(), "the runtime {}: {}", setup.name(), error.what());
    }
    setups_.push_back(setup);
    if (const std::string file = options_file_of(runtime.shim.engine); fs::exists(file)) {
      ok("options", text("the {} shim accepts {}", runtime.shim.engine, file));
    }
    if (runtime.name.empty() || !check_lookup(runtime)) return;
    if (passes_annotations(config_.runtime_strings(runtime.name, "pod_annotations"))) {
      return ok("runtime", text("{} runs {}", runtime.name, runtime.shim.runtime_type()));
    }
    warn("runtime", text("{} drops the pods' {} annotations", runtime.name, kAnnotationPattern),
         text("add \"{}\" to its pod_annotations, as `wherry install` does", kAnnotationPattern));
  }

  // A runtime that has only a type runs whatever the running containerd finds on its own PATH.
  bool check_lookup(const Runtime& runtime) {
    const bool by_type = config_.runtime_string(runtime.name, {"runtime_type"}) == runtime.shim.runtime_type() &&
                         config_.runtime_string(runtime.name, {"runtime_path"}).empty();
    if (!by_type || !node_.daemon || !node_.daemon->search_path) return true;
    const auto found = node_.find_program(runtime.shim.file_name());
    if (found && (runtime.shim.is_at(*found) || shim_at(*found))) return true;
    fault("runtime",
          found ? text("{} runs {}, which is not Wherry's", runtime.name, *found)
                : text("{} cannot start: {} is not on containerd's PATH", runtime.name, runtime.shim.file_name()),
          text("set its runtime_path to {}", string_text(runtime.shim.path)));
    return false;
  }

  void check_guest(const Setup& setup) {
    try {
      run_trial(config_, setup.runtime);
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", setup.name(), error.what());
    }
    ok("run", text("{} ran a guest", setup.name()));
  }

  void check_native(const Setup& setup) {
    const Options& options = setup.options;
    if (!options.allow_native) {
      if (TomlFile("the options", node_options(setup.runtime.shim.engine, setup.table)).has({"allow_native"})) return;
      return warn("native", text("{} limits the network, so it runs no native sidecars", setup.name()),
                  "set allow_native: true runs them free of those limits, and false keeps refusing them");
    }
    const auto names =
        options.oci_runtime.empty() ? std::vector<std::string>{"crun", "runc"} : std::vector{options.oci_runtime};
    for (const auto& name : names) {
      if (const auto path = node_.find_program(name)) return ok("native", *path + " can run native containers");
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
    } else if (free < kLowDiskSpace) {
      warn("cache", text("{} has only {} free", folder, size_text(free)), "make room, or set cache_dir");
    } else {
      ok("cache", text("{}: {} compiled, {} free", folder, entries, size_text(free)));
    }
  }

  void check_engine(const Setup& setup) {
    if (!setup.runtime.shim.abilities) {
      return warn("engine",
                  setup.runtime.shim.path + " does not describe itself, so its options and engine go unchecked",
                  "build it with this release of the library");
    }
    pass_on(setup.runtime.shim.diagnose(setup.table));
  }

  void pass_on(const std::vector<Finding>& findings) {
    for (const Finding& finding : findings) {
      if (finding.level == Finding::Level::Ok) ok(finding.subject, finding.text);
      if (finding.level == Finding::Level::Warning) warn(finding.subject, finding.text, finding.remedy);
      if (finding.level == Finding::Level::Fault) fault(finding.subject, finding.text, finding.remedy);
    }
  }

  const NodePaths& paths_;
  Node node_;
  ContainerdConfig config_{.files = {}, .usual_socket = node_.distribution->socket, .daemon = node_.daemon};
  std::optional<std::string> containerd_;
  std::vector<Shim> shims_;
  std::vector<Runtime> runtimes_;
  std::vector<Setup> setups_;
  std::set<std::string> reported_;
  int faults_ = 0;
};

}  // namespace

bool doctor(const NodePaths& paths, bool run_guest) { return Doctor(paths).examine(run_guest); }

}  // namespace wherry::cli
