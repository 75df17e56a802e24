find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "cpu_probe")

if(MSVC OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(UNTRUNCATE_VARIANTS baseline)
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
  target_precompile_headers(_core_${variant} PRIVATE common.hpp)
  set_source_files_properties(module.cpp PROPERTIES
    COMPILE_DEFINITIONS "UNTRUNCATE_MODULE=$<TARGET_PROPERTY:NAME>")
  if(variant STREQUAL "x86_64_v3")
    target_compile_options(_core_${variant} PRIVATE -march=x86-64-v3)
  endif()
endforeach()
