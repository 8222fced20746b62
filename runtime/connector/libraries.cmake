pkg_check_modules(ZMQ REQUIRED IMPORTED_TARGET libzmq)
target_link_libraries(weir_core PUBLIC PkgConfig::ZMQ)
