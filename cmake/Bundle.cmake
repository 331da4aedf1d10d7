# For a toolchain that cannot link the system's libraries, on a Debian 12 host. This stands in for
# each find_package(): with the host's headers where a library has no more, and otherwise by
# compiling it along with quantmill.
cmake_minimum_required(VERSION 3.24)

include(${CMAKE_CURRENT_LIST_DIR}/toolchains/cache.cmake)
set(bundled_sources ${QUANTMILL_CACHE}/debian-12-sources)
execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/fetch-sources ${bundled_sources}
                COMMAND_ERROR_IS_FATAL ANY)

# The compiler must see none of the host's other headers.
set(bundled_headers ${PROJECT_BINARY_DIR}/bundled)
file(MAKE_DIRECTORY ${bundled_headers})
foreach(name boost CLI fast_float fmt nlohmann protozero rapidjson xsimd xxhash.h)
  set(original /usr/include/${name})
  if(QUANTMILL_NEWER_HEADERS AND EXISTS ${QUANTMILL_NEWER_HEADERS}/${name})
    set(original ${QUANTMILL_NEWER_HEADERS}/${name})
  elseif(NOT EXISTS ${original})
    message(FATAL_ERROR "${original} is missing; scripts/install-toolchain installs it")
  endif()
  file(CREATE_LINK ${original} ${bundled_headers}/${name} SYMBOLIC)
endforeach()
foreach(name FAST_FLOAT PROTOZERO RAPIDJSON)
  set(${name}_INCLUDE_DIR ${bundled_headers})
endforeach()

# Has find_package(<package>) give <target>, which links the further arguments.
function(quantmill_stand_in package target)
  string(TOLOWER ${package} stem)
  file(TOUCH ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/${stem}-config.cmake)
  file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/${stem}-config-version.cmake
       "set(PACKAGE_VERSION_COMPATIBLE TRUE)\n")
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${bundled_headers})
  target_link_libraries(${target} INTERFACE ${ARGN})
endfunction()

# Makes the static library bundled_<name> of the sources that match the further arguments.
function(quantmill_bundle name headers)
  file(GLOB sources ${ARGN})
  add_library(bundled_${name} STATIC EXCLUDE_FROM_ALL ${sources})
  target_include_directories(bundled_${name} SYSTEM PUBLIC ${headers})
  target_compile_options(bundled_${name} PRIVATE -w $<$<CONFIG:Release>:-O2>)
  set_target_properties(bundled_${name} PROPERTIES
    CXX_STANDARD 17 POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
endfunction()

quantmill_stand_in(Boost Boost::headers)
# Boost 1.74 would use what libc++ has since removed.
target_compile_definitions(Boost::headers INTERFACE BOOST_NO_CXX98_FUNCTION_BASE)
quantmill_stand_in(CLI11 CLI11::CLI11)
quantmill_stand_in(nlohmann_json nlohmann_json::nlohmann_json)
quantmill_stand_in(xsimd xsimd)
quantmill_stand_in(fmt fmt::fmt)
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)

set(RE2_INCLUDE_DIR ${bundled_sources}/re2)
quantmill_bundle(re2 ${RE2_INCLUDE_DIR} ${RE2_INCLUDE_DIR}/re2/*.cc
                 ${RE2_INCLUDE_DIR}/util/rune.cc ${RE2_INCLUDE_DIR}/util/strutil.cc)
set(clashing dfa nfa onepass prefilter prefilter_tree)
list(TRANSFORM clashing REPLACE "(.+)" "${RE2_INCLUDE_DIR}/re2/\\1.cc")
set_source_files_properties(${clashing} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(bundled_re2 PRIVATE NOMINMAX)
quantmill_stand_in(re2 re2::re2 bundled_re2)
set(RE2_LIBRARY re2::re2)

quantmill_bundle(yaml ${bundled_sources}/yaml-cpp/include ${bundled_sources}/yaml-cpp/src/*.cpp)
target_compile_definitions(bundled_yaml PUBLIC YAML_CPP_STATIC_DEFINE)
quantmill_stand_in(yaml-cpp yaml-cpp bundled_yaml)
set(YAML_CPP_LIBRARIES yaml-cpp)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # The few objects that quantmill takes from this archive ask nothing new of the C library.
  set(host_triple ${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu)
  file(COPY /usr/include/openssl /usr/include/${host_triple}/openssl DESTINATION ${bundled_headers})
  quantmill_stand_in(OpenSSL OpenSSL::Crypto /usr/lib/${host_triple}/libcrypto.a)
  set(crypto_package libssl-dev)
endif()

if(QUANTMILL_BUILD_TESTS)
  file(CREATE_LINK /usr/include/dlpack ${bundled_headers}/dlpack SYMBOLIC)
  set(gtest /usr/src/googletest/googletest)
  quantmill_bundle(gtest ${gtest}/include ${gtest}/src/gtest-all.cc ${gtest}/src/gtest_main.cc)
  target_include_directories(bundled_gtest PRIVATE ${gtest})
  target_compile_options(bundled_gtest PRIVATE -O0)
  quantmill_stand_in(GTest GTest::gtest_main bundled_gtest)
endif()

# A package carries the licences of all that is linked into it.
set(licenses ${PROJECT_BINARY_DIR}/licenses)
foreach(package libboost-dev libcli11-dev libfast-float-dev libfmt-dev libprotozero-dev libre2-dev
                libxsimd-dev libxxhash-dev libyaml-cpp-dev nlohmann-json3-dev rapidjson-dev
                ${crypto_package})
  list(APPEND QUANTMILL_RUNTIME_LICENSES /usr/share/doc/${package}/copyright)
endforeach()
foreach(file IN LISTS QUANTMILL_RUNTIME_LICENSES)
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET folder FILENAME package)
  configure_file(${file} ${licenses}/${package}.txt COPYONLY)
endforeach()
file(COPY /usr/share/common-licenses/Apache-2.0 /usr/share/common-licenses/GPL-3
     DESTINATION ${licenses})
install(DIRECTORY ${licenses} TYPE DOC COMPONENT command)
if(SKBUILD)
  install(DIRECTORY ${licenses} DESTINATION quantmill COMPONENT python)
endif()
