find_package(Boost 1.74 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(yaml-cpp REQUIRED)
# These two are only headers, and their packages define no targets.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
# Not every package of it has a CMake file.
find_path(RE2_INCLUDE_DIR re2/set.h REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED)

# Only the tools need the SHA, so a program that only loads models links no library for it.
if(WIN32)
  set(sha_source windows.cpp)
  set(sha_library bcrypt)
else()
  find_package(OpenSSL REQUIRED COMPONENTS Crypto)
  set(sha_source openssl.cpp)
  set(sha_library OpenSSL::Crypto)
endif()
set(sha_source ${PROJECT_SOURCE_DIR}/tensor/src/os/sha/${sha_source})
set_source_files_properties(${sha_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
quantmill_add_layer(tools ${sources} ${sha_source})
target_include_directories(quantmill_tools PRIVATE src)
target_include_directories(quantmill_tools SYSTEM PRIVATE
  ${PROTOZERO_INCLUDE_DIR} ${RAPIDJSON_INCLUDE_DIR} ${RE2_INCLUDE_DIR})
target_link_libraries(quantmill_tools
  PUBLIC quantmill::gguf quantmill::quant quantmill::exchange
  PRIVATE $<BUILD_INTERFACE:Boost::headers> fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
          OpenMP::OpenMP_CXX ${RE2_LIBRARY} ${sha_library} ${YAML_CPP_LIBRARIES})
set_property(SOURCE src/quantize/output_keys.cpp
  PROPERTY COMPILE_DEFINITIONS QUANTMILL_VERSION="${PROJECT_VERSION}")
# A run resumes only what the same build began, which it tells by this id. Apple's linker always
# adds one.
if(NOT APPLE)
  target_link_options(quantmill_tools INTERFACE LINKER:--build-id)
endif()

# What prints something for each tensor or token. None of it includes CLI11.
file(GLOB listings CONFIGURE_DEPENDS cli/console/console.cpp cli/view/columns.cpp
  cli/view/model_json.cpp cli/view/plan_view.cpp cli/view/inspect/*.cpp)
add_library(quantmill_listings OBJECT ${listings})
quantmill_configure(quantmill_listings)
target_compile_definitions(quantmill_listings PRIVATE QUANTMILL_VERSION="${PROJECT_VERSION}")
target_include_directories(quantmill_listings PRIVATE cli)
target_link_libraries(quantmill_listings
  PRIVATE quantmill::tools fmt::fmt nlohmann_json::nlohmann_json)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cli/*.cpp)
list(REMOVE_ITEM sources ${listings})
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(quantmill_cli OBJECT ${sources})
quantmill_configure(quantmill_cli)
# The rest does little work, and optimising CLI11 would double the time of the build.
target_compile_options(quantmill_cli PRIVATE -O0)
target_compile_definitions(quantmill_cli PRIVATE QUANTMILL_VERSION="${PROJECT_VERSION}")
target_include_directories(quantmill_cli PUBLIC cli runner/include)
# The scripts for the shells are installed, and `quantmill completion` prints them too.
set(scripts ${CMAKE_CURRENT_SOURCE_DIR}/cli/completion)
file(READ ${scripts}/quantmill.bash bash_script)
file(READ ${scripts}/quantmill.zsh zsh_script)
configure_file(${scripts}/scripts.h.in generated/completion/scripts.h @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${scripts}/quantmill.bash ${scripts}/quantmill.zsh)
target_include_directories(quantmill_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
install(FILES ${scripts}/quantmill.zsh
  DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions RENAME _quantmill COMPONENT command)
target_link_libraries(quantmill_cli
  PUBLIC quantmill::tools fmt::fmt
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

# Makes and installs bin/<name>, which has all commands.
function(quantmill_add_program target name)
  # The linker keeps the first copy of an inline function, such as std::string's. With the layers'
  # and the listings' objects first, they do not end up calling the commands' unoptimised copies.
  add_executable(${target} $<TARGET_OBJECTS:quantmill_tools> $<TARGET_OBJECTS:quantmill_gguf>
                 $<TARGET_OBJECTS:quantmill_exchange> $<TARGET_OBJECTS:quantmill_tensor>
                 $<TARGET_OBJECTS:quantmill_listings> ${ARGN})
  quantmill_configure(${target})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(${target} PRIVATE quantmill_cli)
  if(WIN32)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/windows/manifest.rc)
  endif()
  install(TARGETS ${target} COMPONENT command)
  install(FILES ${PROJECT_SOURCE_DIR}/tools/cli/completion/quantmill.bash
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME ${name} COMPONENT command)
endfunction()

quantmill_add_program(quantmill_command quantmill cli/main.cpp)

option(QUANTMILL_BUILD_CALIBRATE "Build quantmill-calibrate, where llama.cpp is installed" ON)
if(QUANTMILL_BUILD_CALIBRATE)
  add_subdirectory(runner)
endif()

option(QUANTMILL_BUILD_MPI "Build quantmill-mpi, where MPI is installed" ON)
if(QUANTMILL_BUILD_MPI AND NOT WIN32)
  find_package(MPI COMPONENTS C)
endif()
if(QUANTMILL_BUILD_MPI AND MPI_C_FOUND)
  quantmill_add_program(quantmill_mpi quantmill-mpi mpi/main.cpp mpi/mpi_team.cpp)
  target_compile_definitions(quantmill_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(quantmill_mpi PRIVATE MPI::MPI_C)
endif()
