add_executable(core_tests core_tests.cpp)
target_link_libraries(core_tests PRIVATE untruncate::core untruncate_warnings)

foreach(name IN ITEMS normal generators threads own_set own_family learners features)
  add_test(NAME ${name} COMMAND core_tests ${name})
endforeach()
