if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

# It is preloaded into programs, so it takes neither their sanitizers nor hidden visibility.
add_library(large_pages MODULE large_pages.cpp)
target_compile_features(large_pages PRIVATE cxx_std_20)
target_compile_options(large_pages PRIVATE -Wall -Wextra $<$<BOOL:${QUANTMILL_WERROR}>:-Werror>)
target_link_libraries(large_pages PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(large_pages PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
