# The optional part that runs models: the library quantmill::calibrate and quantmill-calibrate.
set(QUANTMILL_LLAMA_PREFIX "" CACHE PATH "Where llama.cpp is installed")

# Nothing is cached, so that naming another prefix takes effect in an existing build.
if(QUANTMILL_LLAMA_PREFIX)
  set(places PATHS ${QUANTMILL_LLAMA_PREFIX} NO_DEFAULT_PATH)
else()
  # These are the places that find_package(llama) would look in, CMAKE_PREFIX_PATH among them. Its
  # llama-config.cmake is not loaded, as that fails unless each backend's own SDK is installed.
  set(places HINTS ${llama_ROOT} ENV llama_ROOT ENV QUANTMILL_PEER)
  if(llama_DIR)
    cmake_path(SET beside_package NORMALIZE ${llama_DIR}/../..)
    set(places PATHS ${beside_package} NO_DEFAULT_PATH)
  endif()
endif()
find_library(llama_library llama ${places} PATH_SUFFIXES lib lib64 NO_CACHE)
if(NOT llama_library)
  if(QUANTMILL_LLAMA_PREFIX)
    message(FATAL_ERROR "QUANTMILL_LLAMA_PREFIX: there is no libllama in ${QUANTMILL_LLAMA_PREFIX}/lib")
  endif()
  message(STATUS "quantmill-calibrate is not built: it needs libllama (scripts/quickstart --runner)")
  return()
elseif(llama_library MATCHES "\\.a$")
  message(WARNING "quantmill-calibrate is not built: it needs a shared library, not ${llama_library}")
  return()
endif()

# The headers and ggml must be those of this very libllama.
cmake_path(GET llama_library PARENT_PATH llama_folder)
set(beside HINTS ${llama_folder} ${llama_folder}/../include NO_CACHE)
find_path(llama_include llama.h NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH ${beside})
find_library(ggml_library ggml NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH ${beside})
find_library(ggml_base_library ggml-base NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH ${beside})
find_library(lapack_library NAMES openblas mkl_rt NAMES_PER_DIR ${beside})
if(NOT (llama_include AND ggml_library AND ggml_base_library AND lapack_library))
  message(WARNING "quantmill-calibrate is not built: besides ${llama_library} it needs llama.h, "
                  "libggml, and OpenBLAS (libopenblas-dev) or MKL")
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
quantmill_add_layer(calibrate ${sources})
target_include_directories(quantmill_calibrate PRIVATE src ../src)
target_include_directories(quantmill_calibrate SYSTEM PRIVATE ${RE2_INCLUDE_DIR})
set_source_files_properties(src/runner/vector_math.cpp PROPERTIES
  COMPILE_OPTIONS "-O2;-fno-exceptions")
# Prediction layers need calls that b9222 lacks.
file(STRINGS ${llama_include}/llama.h calls REGEX
     "bool load_mtp|(void llama_set_embeddings_nextn|bool llama_batch_ext_set_embd_state)\\(")
if(calls MATCHES "load_mtp.*set_embd_state.*set_embeddings_nextn")
  target_compile_definitions(quantmill_calibrate PRIVATE QUANTMILL_LLAMA_PREDICTS)
endif()
if(lapack_library MATCHES "mkl_rt[^/]*$")
  set(set_blas_threads MKL_Set_Num_Threads)
else()
  set(set_blas_threads openblas_set_num_threads)
endif()
target_compile_definitions(quantmill_calibrate PRIVATE QUANTMILL_SET_BLAS_THREADS=${set_blas_threads})
# A conda prefix has its own copies of system headers, so only includes in quotes may see it.
target_compile_options(quantmill_calibrate PRIVATE "SHELL:-iquote \"${llama_include}\"")
target_link_libraries(quantmill_calibrate
  PUBLIC quantmill::tools
  PRIVATE fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> OpenMP::OpenMP_CXX)
set(libraries ${llama_library} ${ggml_library} ${ggml_base_library} ${lapack_library})
if(APPLE OR WIN32)
  target_link_libraries(quantmill_calibrate PRIVATE ${libraries})
else()
  # Its C++ and OpenMP libraries may be newer than the system's, and libllama needs them. So the
  # program is linked with the system's, and runs with the prefix's, which CMake would warn of.
  # Unlike a RUNPATH, an RPATH also serves the libraries that libllama itself needs.
  list(JOIN libraries "," libraries)
  target_link_libraries(quantmill_calibrate PRIVATE
    -Wl,--allow-shlib-undefined,--disable-new-dtags,-rpath,${llama_folder} -Wl,${libraries})
endif()

quantmill_add_program(quantmill_calibrate_program quantmill-calibrate main.cpp)
target_link_libraries(quantmill_calibrate_program PRIVATE quantmill::calibrate)
# Installing removes the folders that CMake itself added to the RPATH, and libllama's may be one.
set_property(TARGET quantmill_calibrate_program APPEND PROPERTY INSTALL_RPATH ${llama_folder})
set_property(TARGET quantmill_calibrate_program PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
