cmake_minimum_required(VERSION 3.21)
project(ring_example LANGUAGES CXX)

find_package(Python 3.15 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(untruncate CONFIG REQUIRED)

# nanobind optimises for size unless told not to, which would leave the kernels scalar.
nanobind_add_module(ring_example NOMINSIZE ring_example.cpp)
target_link_libraries(ring_example PRIVATE untruncate::core)
install(TARGETS ring_example DESTINATION .)
