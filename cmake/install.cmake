# The headers and a relocatable package config. In a wheel they go inside the Python package.
include(CMakePackageConfigHelpers)

if(SKBUILD)
  set(root untruncate)
else()
  set(root .)
endif()
set(config_dir ${root}/share/cmake/untruncate)

install(DIRECTORY cpp/include/untruncate DESTINATION ${root}/include)
install(TARGETS untruncate_core EXPORT untruncateTargets INCLUDES DESTINATION ${root}/include)
install(EXPORT untruncateTargets NAMESPACE untruncate:: DESTINATION ${config_dir})

configure_file(cmake/untruncateConfig.cmake.in untruncateConfig.cmake @ONLY)
write_basic_package_version_file(untruncateConfigVersion.cmake
  COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/untruncateConfig.cmake
  ${PROJECT_BINARY_DIR}/untruncateConfigVersion.cmake DESTINATION ${config_dir})

if(UNTRUNCATE_BUNDLE_EIGEN)
  get_target_property(eigen_include Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
  install(DIRECTORY ${eigen_include}/Eigen DESTINATION ${root}/include)
  install(FILES licenses/Eigen-MPL-2.0.txt DESTINATION ${root}/include/Eigen RENAME COPYING.MPL2)
endif()
