# libquantmill.so (quantmill::quantmill) and libquantmill.a (quantmill::static). Each holds the C++
# layers that it needs, and exports only the names of quantmill.h.
find_package(fmt REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
set(layers quantmill_gguf quantmill_tensor)
# What a C program must link besides the archive and fmt.
set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER runtime INCLUDE REGEX "^((std)?c\\+\\+|m)$")
list(REMOVE_DUPLICATES runtime)
list(TRANSFORM runtime PREPEND -l)
if(QUANTMILL_LOADER_ONLY)
  list(FILTER sources EXCLUDE REGEX "/kernels\\.cpp$")
else()
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  list(PREPEND layers quantmill_quant)
  # Every linker finds GCC's OpenMP runtime by its name, but clang's only by its path.
  list(TRANSFORM OpenMP_CXX_LIBRARIES REPLACE ".*/lib(gomp|pthread)\\..*" "-l\\1" OUTPUT_VARIABLE openmp)
  list(PREPEND runtime ${openmp})
endif()

add_library(quantmill_c OBJECT ${sources})
quantmill_configure(quantmill_c)
target_include_directories(quantmill_c PRIVATE include)
target_compile_definitions(quantmill_c PRIVATE QUANTMILL_VERSION="${PROJECT_VERSION}")
target_link_libraries(quantmill_c PRIVATE ${layers} fmt::fmt)

add_library(quantmill_shared SHARED $<TARGET_OBJECTS:quantmill_c>)
target_link_libraries(quantmill_shared PRIVATE ${layers})
quantmill_export_c_names(quantmill_shared)
set_target_properties(quantmill_shared PROPERTIES
  EXPORT_NAME quantmill
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

if(APPLE OR WIN32)
  # Only ELF's tools can do what follows, so here the archive shows its C++ names too.
  get_property(objects GLOBAL PROPERTY QUANTMILL_ISAS)
  list(TRANSFORM objects PREPEND quantmill_kernels_)
  list(APPEND objects quantmill_c ${layers})
  list(TRANSFORM objects REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>")
  add_library(quantmill_static STATIC ${objects})
  target_link_options(quantmill_static INTERFACE
    $<TARGET_PROPERTY:quantmill_tensor,INTERFACE_LINK_OPTIONS>)
else()
  # An archive has no list of exports. So everything is first linked into one object, in which all
  # other names are then made local. Dissolving the groups of inline functions keeps a later link
  # from discarding copies that are now private. Only plain definitions can be made local, so -d
  # gives common symbols their space, and the names that GCC marks as unique are first made weak.
  set(merged ${CMAKE_CURRENT_BINARY_DIR}/quantmill.o)
  list(TRANSFORM layers REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE archives)
  add_custom_command(OUTPUT ${merged}
    COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -Wl,--force-group-allocation,-d -o ${merged}
            $<TARGET_OBJECTS:quantmill_c> ${archives}
    COMMAND ${CMAKE_NM} --extern-only --defined-only --format=just-symbols ${merged} > defined.txt
    COMMAND ${CMAKE_OBJCOPY} --wildcard --weaken-symbols=defined.txt --weaken-symbol=!qm_* ${merged}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=qm_* ${merged}
    BYPRODUCTS defined.txt
    DEPENDS quantmill_c $<TARGET_OBJECTS:quantmill_c> ${layers}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(quantmill_static STATIC ${merged})
endif()
target_link_libraries(quantmill_static PRIVATE fmt::fmt ${runtime})
set_target_properties(quantmill_static PROPERTIES EXPORT_NAME static LINKER_LANGUAGE C)

foreach(target quantmill_shared quantmill_static)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME quantmill
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  if(QUANTMILL_SANITIZE)
    target_link_options(${target} INTERFACE -fsanitize=${QUANTMILL_SANITIZE})
  endif()
endforeach()
add_library(quantmill::quantmill ALIAS quantmill_shared)
add_library(quantmill::static ALIAS quantmill_static)

# The prefix is given from the file's own place, so that an installed tree can be moved.
file(RELATIVE_PATH prefix_from_here ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH headers_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN runtime " " runtime)
configure_file(quantmill.pc.in ${PROJECT_BINARY_DIR}/quantmill.pc @ONLY)
