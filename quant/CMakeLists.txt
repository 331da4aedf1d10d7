option(QUANTMILL_QUICK_KERNELS "Compile the kernels sooner to slower code, for tests" OFF)

find_package(fmt REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(xsimd REQUIRED)

include(Codebooks.cmake)
quantmill_write_codebooks(${CMAKE_CURRENT_BINARY_DIR}/generated/codebooks.h)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
quantmill_add_layer(quant ${sources})
target_link_libraries(quantmill_quant PUBLIC quantmill::tensor PRIVATE fmt::fmt OpenMP::OpenMP_CXX)

# Compiles the kernels once more, with these flags, into the namespace quantmill::<isa>.
file(GLOB kernel_sources CONFIGURE_DEPENDS src/formats/*.cpp src/kernels/*.cpp src/reading/*.cpp)
function(quantmill_add_kernels isa)
  set(target quantmill_kernels_${isa})
  string(TOUPPER ${isa} upper)
  add_library(${target} OBJECT ${kernel_sources})
  quantmill_configure(${target})
  # Parsing the intrinsics takes longer than compiling most of these files.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(${target} PRIVATE
    src include ${CMAKE_CURRENT_BINARY_DIR}/generated ${PROJECT_SOURCE_DIR}/tensor/include)
  target_link_libraries(${target} PRIVATE xsimd)
  target_compile_definitions(${target} PRIVATE
    QUANTMILL_TARGET=${isa} QUANTMILL_TARGET_${upper} NDEBUG)
  # Optimised in every build type, and never across files: an inline function from outside the
  # namespace must leave no copy, or the linker could pick one with instructions that the CPU lacks.
  # Functions are aligned so that their speed does not change with the size of their neighbours.
  target_compile_options(${target} PRIVATE -O2 -fno-lto -fno-exceptions -falign-functions=64 ${ARGN}
    $<$<CONFIG:Debug,RelWithDebInfo>:-g1>
    $<$<CXX_COMPILER_ID:Clang,AppleClang>:-fconstexpr-steps=20000000 -Wno-pass-failed>)
  if(QUANTMILL_QUICK_KERNELS OR QUANTMILL_SANITIZE)
    target_compile_options(${target} PRIVATE -O1 -g0 -fno-unroll-loops)
    target_compile_definitions(${target} PRIVATE QUANTMILL_UNROLL=)
  endif()
  if(QUANTMILL_SANITIZE)
    # Only addresses are checked: more would take minutes to compile.
    target_compile_options(${target} PRIVATE -fno-sanitize=undefined
      -fno-sanitize-address-use-after-scope
      $<$<CXX_COMPILER_ID:Clang,AppleClang>:-fno-sanitize=fuzzer-no-link>)
  endif()
  target_sources(quantmill_quant PRIVATE $<TARGET_OBJECTS:${target}>)
  set_property(GLOBAL APPEND PROPERTY QUANTMILL_ISAS ${isa})
endfunction()

quantmill_add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(avx2 -mavx2 -mfma -mf16c -mbmi2)
  quantmill_add_kernels(avx2 ${avx2})
  quantmill_add_kernels(avx512 ${avx2} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl)
else()
  quantmill_add_kernels(neon)
  quantmill_add_kernels(neon_dot -march=armv8.2-a+dotprod)
endif()
