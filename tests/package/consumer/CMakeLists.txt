# Another project that uses quantmill: an installed one, or with -DREPOSITORY=URL its sources.
cmake_minimum_required(VERSION 3.22)
project(consumer C)

# fetched.cmake and installed.cmake are lines of the released docs, which link this program.
add_executable(runner)

if(REPOSITORY)
  include(FetchContent)
  set(URL ${REPOSITORY})
  include(fetched.cmake)
  enable_language(CXX)
else()
  # A project without C++ gets the C libraries, and the layers once it has that language.
  find_package(quantmill 0.2 REQUIRED COMPONENTS static write)
  add_executable(quantize quantize.c)
  target_link_libraries(quantize PRIVATE quantmill::write)
  enable_language(CXX)
  include(installed.cmake)
  find_package(quantmill 0.2 REQUIRED COMPONENTS gguf quant exchange tools)
  add_executable(tools tools.cpp)
  target_link_libraries(tools PRIVATE quantmill::tools)
endif()

add_executable(shared count.c)
target_link_libraries(shared PRIVATE quantmill::quantmill)
add_executable(static count.c)
target_link_libraries(static PRIVATE quantmill::static)
target_sources(runner PRIVATE load.cpp)
