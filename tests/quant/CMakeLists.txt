if(NOT TARGET quantmill::quant)
  return()
endif()

quantmill_add_test(quant quantmill::quant quantmill::gguf)
if(TARGET peer::ggml)
  target_link_libraries(quant_test PRIVATE peer::ggml-cpu peer::ggml)
  target_compile_definitions(quant_test PRIVATE QUANTMILL_HAVE_GGML)
endif()

if(QUANTMILL_SANITIZE)
  # LLVM's OpenMP runtime leaks a table of its own when a team of threads grows.
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/leaks.txt "leak:libomp.so\n")
  set_property(TEST quant_0 quant_1 APPEND PROPERTY
    ENVIRONMENT LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_BINARY_DIR}/leaks.txt)
endif()

get_property(isas GLOBAL PROPERTY QUANTMILL_ISAS)
foreach(isa IN LISTS isas)
  if(NOT QUANTMILL_SANITIZE)  # Sanitizers add initialisers of their own.
    add_test(NAME kernel_symbols_${isa}
      COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${isa}
              "-DOBJECTS=$<TARGET_OBJECTS:quantmill_kernels_${isa}>"
              -P ${CMAKE_CURRENT_SOURCE_DIR}/CheckSymbols.cmake)
  endif()
endforeach()
