option(QUANTMILL_PLAIN_POSIX "On Linux, use only the calls that macOS has too, to test those" OFF)

find_package(Boost 1.74 REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp src/os/*.cpp)
if(WIN32)
  file(GLOB system_sources CONFIGURE_DEPENDS src/os/windows/*.cpp)
  # A unity build must keep the macros of windows.h from the other sources, and from Boost.
  set_source_files_properties(${system_sources} PROPERTIES UNITY_GROUP windows)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP common)
  set_source_files_properties(src/os/windows/fma.cpp src/os/windows/utf8_paths.cpp
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
else()
  file(GLOB system_sources CONFIGURE_DEPENDS src/os/posix/*.cpp)
  if(APPLE)
    list(FILTER system_sources EXCLUDE REGEX "_linux\\.cpp$")
  elseif(QUANTMILL_PLAIN_POSIX)
    list(FILTER system_sources EXCLUDE REGEX "/(fast_linux|identity_macos)\\.cpp$")
  else()
    list(FILTER system_sources EXCLUDE REGEX "/(fast_plain|identity_macos)\\.cpp$")
  endif()
endif()

quantmill_add_layer(tensor ${sources} ${system_sources})
target_include_directories(quantmill_tensor PRIVATE src)
target_include_directories(quantmill_tensor SYSTEM PRIVATE ${FAST_FLOAT_INCLUDE_DIR})
target_link_libraries(quantmill_tensor PRIVATE $<BUILD_INTERFACE:Boost::headers> fmt::fmt)
if(WIN32)
  set_target_properties(quantmill_tensor PROPERTIES UNITY_BUILD_MODE GROUP)
  target_compile_definitions(quantmill_tensor PRIVATE NOMINMAX)
  # See utf8_paths.cpp.
  target_link_options(quantmill_tensor INTERFACE
    LINKER:--wrap=_ZNKSt7codecvtIwciE5do_inERiPKcS3_RS3_PwS5_RS5_)
endif()
