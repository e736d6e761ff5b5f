# The `development` component: the headers, the archives and the package for find_package(wherry). Executables install
# themselves from their own folders, as the `runtime` component.
include(CMakePackageConfigHelpers)

# The archives are no API, so they stay out of the linker's search path.
get_property(libraries GLOBAL PROPERTY WHERRY_LIBRARIES)
install(
  TARGETS wherry wherry_lean ${libraries}
  EXPORT wherry
  ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/wherry COMPONENT development)
install(DIRECTORY include/wherry TYPE INCLUDE COMPONENT development)
if(WHERRY_SANITIZE)
  target_link_options(wherry INTERFACE $<INSTALL_INTERFACE:-fsanitize=${WHERRY_SANITIZE}>)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/wherry)
set(version_file ${PROJECT_BINARY_DIR}/wherry-config-version.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMinorVersion)
install(EXPORT wherry NAMESPACE wherry:: FILE wherry-targets.cmake DESTINATION ${package} COMPONENT development)
configure_file(cmake/wherry-config.cmake.in wherry-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/wherry-config.cmake ${version_file} DESTINATION ${package} COMPONENT development)

install(FILES LICENSE TYPE DOC COMPONENT runtime)
