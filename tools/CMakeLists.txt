find_package(Boost 1.74 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
quantmill_add_layer(tools ${sources})
target_link_libraries(quantmill_tools
  PUBLIC $<TARGET_NAME_IF_EXISTS:quantmill::gguf> quantmill::quant quantmill::exchange
  PRIVATE $<BUILD_INTERFACE:Boost::headers> fmt::fmt OpenMP::OpenMP_CXX OpenSSL::Crypto)
target_compile_definitions(quantmill_tools PRIVATE QUANTMILL_VERSION="${PROJECT_VERSION}")

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(quantmill_command ${sources})
quantmill_configure(quantmill_command)
set_target_properties(quantmill_command PROPERTIES
  OUTPUT_NAME quantmill
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# The command only parses and prints, and optimising CLI11 would double the time of the build.
target_compile_options(quantmill_command PRIVATE -O0)
target_compile_definitions(quantmill_command PRIVATE QUANTMILL_VERSION="${PROJECT_VERSION}")
target_link_libraries(quantmill_command PRIVATE
  quantmill::tools CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
install(TARGETS quantmill_command)
