#include "plugin.h"

#include <dlfcn.h>

#include <algorithm>

namespace wherry::wasmedge {
namespace {

namespace fs = std::filesystem;

// The descriptors of the C and the C++ interface start with the same members.
const WasmEdge_PluginDescriptor* descriptor_of(void* library) {
  for (const char* symbol : {"GetDescriptor", "WasmEdge_Plugin_GetDescriptor"}) {
    if (void* get = ::dlsym(library, symbol)) return reinterpret_cast<const WasmEdge_PluginDescriptor* (*)()>(get)();
  }
  return nullptr;
}

}  // namespace

std::vector<fs::path> plugin_files(const fs::path& place) {
  try {
    if (fs::is_regular_file(place)) return {place};
    std::vector<fs::path> files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(place, fs::directory_options::none)) {
      if (entry.path().extension() == ".so" && !entry.is_directory()) files.push_back(entry.path());
    }
    std::sort(files.begin(), files.end());
    return files;
  } catch (const fs::filesystem_error& error) {
    throw Error(Code::NotFound, error.code().message());
  }
}

// WasmEdge does not say why it refuses a file, so open it here first.
Plugin::Plugin(const fs::path& file) {
  const fs::path path = fs::absolute(file);
  void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Error(Code::FailedPrecondition, ::dlerror());
  const WasmEdge_PluginDescriptor* descriptor = descriptor_of(library);
  if (descriptor == nullptr || descriptor->Name == nullptr) return;
  if (descriptor->APIVersion != WasmEdge_Plugin_CurrentAPIVersion) {
    throw Error(Code::FailedPrecondition, "built for plugin API version " + std::to_string(descriptor->APIVersion) +
                                              ", but WasmEdge " + WasmEdge_VersionGet() + " has version " +
                                              std::to_string(WasmEdge_Plugin_CurrentAPIVersion));
  }
  name_ = descriptor->Name;
  if (WasmEdge_PluginFind(lend(name_)) != nullptr) {
    throw Error(Code::AlreadyExists, "another plugin named \"" + name_ + "\" is loaded already");
  }
  WasmEdge_PluginLoadFromPath(path.c_str());
  if (WasmEdge_PluginFind(lend(name_)) == nullptr) {
    throw Error(Code::InvalidArgument, "WasmEdge loads only plugins whose file names end in .so");
  }
}

std::vector<Instance*> Plugin::instantiate() const {
  if (name_.empty()) return {};
  const WasmEdge_PluginContext* plugin = WasmEdge_PluginFind(lend(name_));
  std::vector<WasmEdge_String> modules(WasmEdge_PluginListModuleLength(plugin));
  WasmEdge_PluginListModule(plugin, modules.data(), static_cast<std::uint32_t>(modules.size()));
  std::vector<Instance*> instances;
  for (const WasmEdge_String module : modules) {
    Instance* instance = WasmEdge_PluginCreateModule(plugin, module);
    if (instance == nullptr) {
      throw Error(Code::Internal,
                  "the plugin \"" + name_ + "\" could not create \"" + std::string(view(module)) + "\"");
    }
    instances.push_back(instance);
  }
  return instances;
}

std::string import_name(const Instance* instance) {
  return std::string(view(WasmEdge_ModuleInstanceGetModuleName(instance)));
}

}  // namespace wherry::wasmedge
