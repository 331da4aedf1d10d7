if(NOT TARGET quantmill::tools)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp)
quantmill_add_test(tools quantmill::tools)
target_sources(tools_test PRIVATE ${sources})
target_include_directories(tools_test PRIVATE ${PROJECT_SOURCE_DIR}/tools/src)

if(TARGET quantmill::calibrate)
  find_package(fmt REQUIRED)
  add_executable(runner_probe runner/runner_probe.cpp)
  quantmill_configure(runner_probe)
  set_target_properties(runner_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_include_directories(runner_probe PRIVATE ${PROJECT_SOURCE_DIR}/tools/runner/src)
  target_link_libraries(runner_probe PRIVATE quantmill::calibrate fmt::fmt)
endif()

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

# It is preloaded into programs, so it takes neither their sanitizers nor hidden visibility.
add_library(faults MODULE faults/faults.cpp)
target_compile_features(faults PRIVATE cxx_std_20)
target_compile_options(faults PRIVATE -Wall -Wextra $<$<BOOL:${QUANTMILL_WERROR}>:-Werror>)
target_compile_definitions(faults PRIVATE $<$<BOOL:${QUANTMILL_PLAIN_POSIX}>:QUANTMILL_PLAIN_POSIX>)
target_link_libraries(faults PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Under a sanitizer only ctest is run, so it gets the odd files too.
if(QUANTMILL_SANITIZE AND TARGET quantmill_command)
  add_test(NAME odd_files COMMAND python3 -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/inspect/test_odd_files.py)
  set_tests_properties(odd_files PROPERTIES ENVIRONMENT QUANTMILL_BUILD=${PROJECT_BINARY_DIR})
endif()
