find_package(Boost 1.74 REQUIRED CONFIG)
find_package(fmt REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
quantmill_add_layer(tensor ${sources})
target_link_libraries(quantmill_tensor PRIVATE $<BUILD_INTERFACE:Boost::headers> fmt::fmt)
