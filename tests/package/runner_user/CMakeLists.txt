# Another project that runs models through an installed quantmill.
cmake_minimum_required(VERSION 3.22)
project(runner_user CXX)

find_package(quantmill REQUIRED COMPONENTS calibrate)
add_executable(measure measure.cpp)
target_link_libraries(measure PRIVATE quantmill::calibrate)
