# Each NAME.cpp here is a libFuzzer target, which `run` builds as bin/fuzz-NAME. Other builds only
# compile them, so that warnings and clang-tidy reach them.
if(NOT TARGET quantmill::tools OR WIN32)
  return()
endif()

find_package(fmt REQUIRED)

add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  if(QUANTMILL_SANITIZE MATCHES "fuzzer-no-link")
    add_executable(fuzz-${name} ${source})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    set_target_properties(fuzz-${name} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  else()
    add_library(fuzz-${name} OBJECT ${source})
  endif()
  quantmill_configure(fuzz-${name})
  target_compile_options(fuzz-${name} PRIVATE -O0)
  target_include_directories(fuzz-${name} PRIVATE ${PROJECT_SOURCE_DIR}/tools/src)
  target_link_libraries(fuzz-${name} PRIVATE
    quantmill::tools $<TARGET_NAME_IF_EXISTS:quantmill::protobuf> fmt::fmt)
  add_dependencies(fuzzers fuzz-${name})
endforeach()
