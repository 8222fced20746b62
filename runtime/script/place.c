#include "script/place.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "script/embedded.h"

static bool is_own(const char *source) {
  for (const EmbeddedModule *module = embedded_modules; module->name; module++) {
    if (strcmp(module->chunk_name, source) == 0) return true;
  }
  return false;
}

Place place_of(lua_State *lua) {
  Place place = {""};
  lua_Debug frame;
  for (int level = 0; !place.text[0] && lua_getstack(lua, level, &frame); level++) {
    lua_getinfo(lua, "Sl", &frame);
    if (frame.currentline <= 0 || is_own(frame.source)) continue;
    snprintf(place.text, sizeof place.text, "%s:%d", frame.short_src, frame.currentline);
  }
  return place;
}
