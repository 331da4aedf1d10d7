# The installed libraries and headers, their CMake package and pkg-config file, and CPack.
option(QUANTMILL_INSTALL "Install the libraries and their headers" ${PROJECT_IS_TOP_LEVEL})
if(QUANTMILL_INSTALL)
  install(FILES LICENSE TYPE DOC COMPONENT command)
endif()
if(NOT QUANTMILL_INSTALL OR SKBUILD)
  return()
endif()

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/quantmill)

# Installs the targets that this build has, with their public headers, as one part of the package.
# Parts are loaded one by one, so a user needs the dependencies only of those that they link.
function(quantmill_install_part part)
  if(NOT TARGET ${ARGV1})
    return()
  endif()
  install(TARGETS ${ARGN} EXPORT quantmill-${part})
  install(EXPORT quantmill-${part} NAMESPACE quantmill:: DESTINATION ${package_dir}/${part})
  foreach(target IN LISTS ARGN)
    get_target_property(folder ${target} SOURCE_DIR)
    install(DIRECTORY ${folder}/include/ TYPE INCLUDE OPTIONAL)
  endforeach()
endfunction()

quantmill_install_part(shared quantmill_shared)
quantmill_install_part(static quantmill_static)
quantmill_install_part(write quantmill_write)
quantmill_install_part(gguf quantmill_gguf quantmill_tensor)
quantmill_install_part(quant quantmill_quant)
quantmill_install_part(exchange quantmill_exchange)
quantmill_install_part(protobuf quantmill_protobuf)
quantmill_install_part(tools quantmill_tools)
quantmill_install_part(calibrate quantmill_calibrate)

write_basic_package_version_file(${PROJECT_BINARY_DIR}/quantmill-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES cmake/quantmill-config.cmake ${PROJECT_BINARY_DIR}/quantmill-config-version.cmake
  DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/quantmill.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
if(TARGET quantmill_write)
  install(FILES ${PROJECT_BINARY_DIR}/quantmill-write.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME
      quantmill-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
