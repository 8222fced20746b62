rockspec_format = "3.0"
package = "weir"
version = "dev-1"
-- `luarocks make` builds the checkout that it is run in. For `luarocks build`, put the repository's URL here.
source = { url = "git+file://." }
description = { summary = "Stream processing for edge devices, in fixed memory", license = "MIT" }
supported_platforms = { "linux" }
dependencies = { "lua >= 5.4, < 5.5" }
build = {
  type = "cmake",
  variables = {
    CMAKE_INSTALL_PREFIX = "$(PREFIX)",
    WEIR_INSTALL_LIBRARY = "OFF",
    WEIR_LUA_CMODULE_DIR = "$(LIBDIR)",
    WEIR_LUA_MODULE_DIR = "$(LUADIR)",
  },
}
