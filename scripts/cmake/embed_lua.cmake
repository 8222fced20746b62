# Writes OUTPUT, a C file that holds every module under ROOT/weir as gzipped bytecode, which the interpreter LUA makes.
# Compiling them at each start would take a third of the start-up. Lua 5.4's bytecode is the same on all little-endian
# machines, of 32 bits or 64, so it suits a cross build too.
file(GLOB_RECURSE paths RELATIVE ${ROOT} ${ROOT}/weir/*.lua)
set(arrays "")
set(entries "")
foreach(path IN LISTS paths)
  string(MAKE_C_IDENTIFIER ${path} array)
  string(REGEX REPLACE "(/init)?\\.lua$" "" module ${path})
  string(REPLACE "/" "." module ${module})
  execute_process(COMMAND ${LUA} ${CMAKE_CURRENT_LIST_DIR}/compile.lua ${ROOT}/${path} =[weir]/${path} ${OUTPUT}.module
                          ${KEEPS_LINES} COMMAND_ERROR_IS_FATAL ANY)
  file(SIZE ${OUTPUT}.module size)
  file(ARCHIVE_CREATE OUTPUT ${OUTPUT}.gz PATHS ${OUTPUT}.module FORMAT raw COMPRESSION GZip COMPRESSION_LEVEL 9)
  file(READ ${OUTPUT}.gz hex HEX)
  # Bytes 4 to 7 of the header are the time. Without it, each build gives the same program.
  string(SUBSTRING ${hex} 0 8 start)
  string(SUBSTRING ${hex} 16 -1 rest)
  set(hex ${start}00000000${rest})
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped ${hex})
  string(APPEND arrays "static const char ${array}[] = \"${escaped}\";\n")
  string(APPEND entries "  {\"${module}\", \"=[weir]/${path}\", ${array}, sizeof ${array} - 1, ${size}},\n")
endforeach()
file(REMOVE ${OUTPUT}.module ${OUTPUT}.gz)
file(WRITE ${OUTPUT}
  "#include \"script/embedded.h\"\n${arrays}const EmbeddedModule embedded_modules[] = {\n${entries}  {0}};\n")
