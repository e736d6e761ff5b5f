// A module without imports, whose trap has a known line.
__attribute__((export_name("crash"))) void crash(void) { __builtin_trap(); }
