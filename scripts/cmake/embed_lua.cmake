# Writes OUTPUT, a C file that holds every module under ROOT/weir as text. Text, unlike bytecode, suits every target.
file(GLOB_RECURSE paths RELATIVE ${ROOT} ${ROOT}/weir/*.lua)
set(arrays "")
set(entries "")
foreach(path IN LISTS paths)
  string(MAKE_C_IDENTIFIER ${path} array)
  string(REGEX REPLACE "(/init)?\\.lua$" "" module ${path})
  string(REPLACE "/" "." module ${module})
  file(READ ${ROOT}/${path} text)
  # Annotations are a fifth of the text. Their lines stay, empty, so that line numbers hold.
  string(REGEX REPLACE "\n *---[^\n]*" "\n" text "${text}")
  string(HEX "${text}" hex)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped ${hex})
  string(APPEND arrays "static const char ${array}[] = \"${escaped}\";\n")
  string(APPEND entries "  {\"${module}\", \"=[weir]/${path}\", ${array}},\n")
endforeach()
file(WRITE ${OUTPUT}
  "#include \"script/embedded.h\"\n${arrays}const EmbeddedModule embedded_modules[] = {\n${entries}  {0}};\n")
