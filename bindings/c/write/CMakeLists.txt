# libquantmill-write.so (quantmill::write). It holds the tools, so that libquantmill need not, and
# shares that library's handles and last error.
find_package(fmt REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(quantmill_write SHARED ${sources} ../src/boundary.cpp)
add_library(quantmill::write ALIAS quantmill_write)
quantmill_configure(quantmill_write)
# Its users write C.
set_property(TARGET quantmill_write PROPERTY INTERFACE_COMPILE_FEATURES)
target_include_directories(quantmill_write
  PRIVATE ../src
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(quantmill_write
  PUBLIC quantmill_shared
  PRIVATE $<BUILD_INTERFACE:quantmill::tools> $<BUILD_INTERFACE:fmt::fmt>)
quantmill_export_c_names(quantmill_write)
set_target_properties(quantmill_write PROPERTIES
  EXPORT_NAME write
  OUTPUT_NAME quantmill-write
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

configure_file(quantmill-write.pc.in ${PROJECT_BINARY_DIR}/quantmill-write.pc @ONLY)
