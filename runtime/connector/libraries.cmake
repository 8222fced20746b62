pkg_check_modules(ZMQ REQUIRED IMPORTED_TARGET libzmq)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
target_link_libraries(weir_core PUBLIC PkgConfig::ZMQ PkgConfig::SQLITE)
