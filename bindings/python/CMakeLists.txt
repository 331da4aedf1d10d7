if(NOT QUANTMILL_BUILD_TOOLS)
  message(FATAL_ERROR "QUANTMILL_BUILD_PYTHON needs QUANTMILL_BUILD_TOOLS")
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
             ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
# The stable ABI takes effect in wheels for CPython 3.12 and later.
nanobind_add_module(quantmill_python STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
quantmill_configure(quantmill_python)
target_compile_definitions(quantmill_python PRIVATE QUANTMILL_VERSION="${PROJECT_VERSION}")
target_link_libraries(quantmill_python PRIVATE quantmill::tools)

# With python/ of the build folder on PYTHONPATH, the package works without being installed.
set(package ${PROJECT_BINARY_DIR}/python/quantmill)
set_target_properties(quantmill_python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/quantmill quantmill/*.py)
foreach(module IN LISTS modules)
  configure_file(quantmill/${module} ${package}/${module} COPYONLY)
endforeach()

if(SKBUILD)
  install(TARGETS quantmill_python DESTINATION quantmill COMPONENT python)
  install(TARGETS quantmill_command DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()
