cmake_minimum_required(VERSION 3.21...3.31)
project(untruncate VERSION 0.1.0 LANGUAGES CXX)

string(COMPARE NOTEQUAL "${SKBUILD}" "" building_wheel)
option(UNTRUNCATE_PYTHON "Build the Python extension" ${building_wheel})
include(CMakeDependentOption)
cmake_dependent_option(UNTRUNCATE_TESTS "Build the C++ tests" ON
  "PROJECT_IS_TOP_LEVEL;NOT UNTRUNCATE_PYTHON" OFF)
cmake_dependent_option(UNTRUNCATE_BENCHMARKS "Build the C++ benchmarks, if Google Benchmark is found" ON
  "PROJECT_IS_TOP_LEVEL;NOT UNTRUNCATE_PYTHON" OFF)
option(UNTRUNCATE_BUNDLE_EIGEN "Install Eigen's headers beside ours" ${building_wheel})
option(UNTRUNCATE_WERROR "Treat compiler warnings as errors" OFF)
set(UNTRUNCATE_VARIANTS "baseline;x86_64_v3" CACHE STRING "CPU builds of the Python extension")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# The cmeel-eigen wheel keeps its CMake config one level below site-packages.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND "/cmeel.prefix" OUTPUT_VARIABLE eigen_hints)
find_package(Eigen3 3.4 REQUIRED NO_MODULE HINTS ${eigen_hints})
find_package(Threads REQUIRED)

add_library(untruncate_core INTERFACE)
add_library(untruncate::core ALIAS untruncate_core)
set_target_properties(untruncate_core PROPERTIES EXPORT_NAME core)
target_compile_features(untruncate_core INTERFACE cxx_std_17)
target_include_directories(untruncate_core INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>)
target_link_libraries(untruncate_core INTERFACE $<BUILD_INTERFACE:Eigen3::Eigen> Threads::Threads)
# Without these two the compiler leaves loops with a square root or a comparison scalar.
target_compile_options(untruncate_core INTERFACE
  "$<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-fno-math-errno;-fno-trapping-math>")

add_library(untruncate_warnings INTERFACE)
if(NOT MSVC)
  target_compile_options(untruncate_warnings INTERFACE
    -Wall -Wextra $<$<BOOL:${UNTRUNCATE_WERROR}>:-Werror>)
endif()

if(UNTRUNCATE_PYTHON)
  add_subdirectory(cpp/bindings)
endif()
if(UNTRUNCATE_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
if(UNTRUNCATE_BENCHMARKS)
  add_subdirectory(bench/cpp)
endif()
include(cmake/install.cmake)
