find_package(GTest REQUIRED)

# Makes the test program <name>_test of every .cpp file in this folder, linked to the given targets.
function(quantmill_add_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  quantmill_configure(${name}_test)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name}_test PRIVATE QUANTMILL_DATA_DIR="${PROJECT_SOURCE_DIR}/data")
  # Test code is most of the build's time, and optimising it gains nothing.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gtest_main)
  if(WIN32)
    # A program finds DLLs in its own folder.
    set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  endif()
  # In two halves, so that the longest program does not leave a core idle.
  foreach(half 0 1)
    add_test(NAME ${name}_${half} COMMAND ${name}_test --gtest_brief=1)
    set_tests_properties(${name}_${half} PROPERTIES
      ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${half}")
  endforeach()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
