# Under a sanitizer only ctest is run, so it gets the odd files too.
if(QUANTMILL_SANITIZE AND TARGET quantmill_command)
  add_test(NAME odd_files COMMAND python3 -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/test_odd_files.py)
  set_tests_properties(odd_files PROPERTIES ENVIRONMENT QUANTMILL_BUILD=${PROJECT_BINARY_DIR})
endif()
