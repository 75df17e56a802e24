find_package(Python 3.15 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "cpu_probe")

if(MSVC OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(UNTRUNCATE_VARIANTS baseline)
endif()

# Most of each file's time goes into the same Eigen and pybind11 templates, so one unit is far
# quicker to build from scratch. Turn this off for incremental builds.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

function(add_extension name)
  pybind11_add_module(${name} NO_EXTRAS ${ARGN})
  target_link_libraries(${name} PRIVATE untruncate_warnings)
  install(TARGETS ${name} DESTINATION untruncate)
endfunction()

add_extension(_cpu_probe cpu_probe.cpp)

# Eigen picks its vector instructions at compile time, hence one module per instruction set.
foreach(variant IN LISTS UNTRUNCATE_VARIANTS)
  add_extension(_core_${variant} ${sources})
  target_link_libraries(_core_${variant} PRIVATE untruncate::core)
  set_target_properties(_core_${variant} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  target_compile_definitions(_core_${variant} PRIVATE UNTRUNCATE_MODULE=_core_${variant})
  if(variant STREQUAL "x86_64_v3")
    target_compile_options(_core_${variant} PRIVATE -march=x86-64-v3)
  endif()
endforeach()
