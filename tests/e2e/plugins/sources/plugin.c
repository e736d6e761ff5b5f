// A small plugin. Guests import it as "probe", which is neither its name nor that of its module.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <wasmedge/wasmedge.h>

#ifndef ANSWER
#define ANSWER 42
#endif
#ifndef API_VERSION
#define API_VERSION WasmEdge_Plugin_CurrentAPIVersion
#endif
#ifndef NAME
#define NAME "example"
#endif
#ifndef IMPORT
#define IMPORT "probe"
#endif

static void* idle(void* unused) {
  for (;;) pause();
  return unused;
}

static int uid_at_load;
static int saw_marker_at_load;

__attribute__((constructor)) static void on_load(void) {
  uid_at_load = (int)getuid();
  saw_marker_at_load = access("/marker-of-the-image", F_OK) == 0;
#ifdef TALLY
  FILE* tally = fopen(TALLY, "a");
  fputs(NAME "\n", tally);
  fclose(tally);
#endif
  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
}

static WasmEdge_Result report(void* data, const WasmEdge_CallingFrameContext* frame, const WasmEdge_Value* arguments,
                              WasmEdge_Value* results) {
  printf("answer=%d uid=%d image=%d\n", ANSWER, uid_at_load, saw_marker_at_load);
  fflush(stdout);
  return WasmEdge_Result_Success;
}

static WasmEdge_ModuleInstanceContext* create(const WasmEdge_ModuleDescriptor* descriptor) {
  WasmEdge_ModuleInstanceContext* module = WasmEdge_ModuleInstanceCreate(WasmEdge_StringCreateByCString(IMPORT));
  WasmEdge_FunctionTypeContext* type = WasmEdge_FunctionTypeCreate(NULL, 0, NULL, 0);
  WasmEdge_ModuleInstanceAddFunction(module, WasmEdge_StringCreateByCString("report"),
                                     WasmEdge_FunctionInstanceCreate(type, report, NULL, 0));
  return module;
}

static WasmEdge_ModuleDescriptor modules[] = {{.Name = "main", .Description = "", .Create = create}};
static WasmEdge_PluginDescriptor plugin = {
    .Name = NAME, .Description = "", .APIVersion = API_VERSION, .ModuleCount = 1, .ModuleDescriptions = modules};

const WasmEdge_PluginDescriptor* WasmEdge_Plugin_GetDescriptor(void) { return &plugin; }
