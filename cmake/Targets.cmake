# What all of quantmill's targets have in common.

# Gives a target the project's language level, warnings and sanitizers.
function(quantmill_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
  # Contraction would make results depend on the instruction set, and fast-math would remove the
  # checks for NaN. A project that includes this one may have turned on either.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -ffp-contract=off -fno-fast-math -fno-math-errno
    $<$<BOOL:${QUANTMILL_WERROR}>:-Werror>)
  if(APPLE OR fmt_VERSION VERSION_GREATER_EQUAL 12)
    # Without it, fmt/core.h has lacked fmt::format since 12.2.
    target_compile_definitions(${target} PRIVATE FMT_DEPRECATED_HEAVY_CORE)
  endif()
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC spills AVX registers with aligned moves, to a stack that it cannot align on Windows.
    target_compile_options(${target} PRIVATE -Wa,-muse-unaligned-vector-move,-mbig-obj)
  endif()
  if(QUANTMILL_SANITIZE)
    target_compile_options(${target} PRIVATE
      -fsanitize=${QUANTMILL_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${target} PUBLIC -fsanitize=${QUANTMILL_SANITIZE})
  endif()
endfunction()

# Has a shared library export only the names of the C interface.
function(quantmill_export_c_names target)
  if(APPLE)
    target_link_options(${target} PRIVATE LINKER:-exported_symbol,_qm_* LINKER:-dead_strip_dylibs)
    return()
  endif()
  set(list ${PROJECT_SOURCE_DIR}/bindings/c/exports.map)
  target_link_options(${target} PRIVATE LINKER:--version-script=${list} LINKER:--as-needed)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${list})
endfunction()

# Makes the static library quantmill::<name> of the given sources and this folder's include/.
function(quantmill_add_layer name)
  set(target quantmill_${name})
  add_library(${target} STATIC ${ARGN})
  add_library(quantmill::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  quantmill_configure(${target})
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endfunction()
