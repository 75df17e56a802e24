find_package(benchmark QUIET)
if(NOT benchmark_FOUND)
  message(STATUS "Google Benchmark was not found, so the C++ benchmarks are skipped")
  return()
endif()

add_executable(kernel_benchmarks kernels.cpp)
target_link_libraries(kernel_benchmarks PRIVATE
  untruncate::core untruncate_warnings benchmark::benchmark_main)
