find_package(ZLIB REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
target_link_libraries(weir_core PUBLIC ZLIB::ZLIB ${CSV_LIBRARY})
