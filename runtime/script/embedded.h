// The modules under lua/weir/, which the build compiles in.
#ifndef WEIR_SCRIPT_EMBEDDED_H
#define WEIR_SCRIPT_EMBEDDED_H

typedef struct EmbeddedModule {
  const char *name, *chunk_name;
  const char *gzipped;  // its bytecode
  unsigned gzipped_size, size;
} EmbeddedModule;

// Ends with a NULL name.
extern const EmbeddedModule embedded_modules[];

struct lua_State;

// Registers the embedded modules and weir.native with `require`. It may raise.
void embedded_preload(struct lua_State *lua);

#endif
