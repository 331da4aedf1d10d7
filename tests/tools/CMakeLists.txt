if(NOT TARGET quantmill::tools)
  return()
endif()

quantmill_add_test(tools quantmill::tools)

# It is preloaded into programs, so it takes neither their sanitizers nor hidden visibility.
add_library(faults MODULE faults/faults.cpp)
target_compile_features(faults PRIVATE cxx_std_20)
target_compile_options(faults PRIVATE -Wall -Wextra $<$<BOOL:${QUANTMILL_WERROR}>:-Werror>)
target_link_libraries(faults PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
