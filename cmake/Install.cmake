# The libraries, headers, CMake package and pkg-config files. None of them names the prefix, so an
# installed tree can be moved. The tools install themselves.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/stowage)

# Each part has its own file of targets, so that only its users need what it depends on.
function(install_part part include_folder)
  install(TARGETS ${ARGN} EXPORT stowage-${part} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT stowage-${part} NAMESPACE stowage:: DESTINATION ${package_folder})
  if(EXISTS ${PROJECT_SOURCE_DIR}/${include_folder})
    install(DIRECTORY ${include_folder}/ TYPE INCLUDE)
  endif()
  foreach(target IN LISTS ARGN)
    string(REPLACE stowage_ "" name ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  endforeach()
endfunction()

install_part(core include stowage_headers stowage stowage_shared)
if(TARGET stowage_vma)
  install_part(vma vma/include stowage_vma stowage_vma_shared)
endif()
foreach(part sim texture_files)
  if(TARGET stowage_${part})
    install_part(${part} ${part}/include stowage_${part})
  endif()
endforeach()

# A program written for an earlier version needs only to be recompiled.
write_basic_package_version_file(stowage-config-version.cmake COMPATIBILITY SameMajorVersion)
configure_file(cmake/stowage-config.cmake.in stowage-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/stowage-config.cmake
              ${PROJECT_BINARY_DIR}/stowage-config-version.cmake cmake/VulkanHeaders.cmake
        DESTINATION ${package_folder})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
           BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig OUTPUT_VARIABLE include_from_pc)
configure_file(cmake/stowage.pc.in stowage.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/stowage.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
if(TARGET stowage_texture_files)
  install(FILES cmake/TextureLibraries.cmake DESTINATION ${package_folder})
  configure_file(cmake/stowage-texture-files.pc.in stowage-texture-files.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/stowage-texture-files.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

# CMAKE_INSTALL_DOCDIR would be named after a parent project.
set(doc_folder ${CMAKE_INSTALL_DATAROOTDIR}/doc/stowage)
install(FILES LICENSE DESTINATION ${doc_folder} RENAME copyright)
if(STOWAGE_TOOLS)
  install(DIRECTORY docs/ DESTINATION ${doc_folder})
  install(DIRECTORY examples traces DESTINATION ${CMAKE_INSTALL_DATADIR}/stowage)
  install(FILES ${single_files} DESTINATION ${CMAKE_INSTALL_DATADIR}/stowage/single)
endif()
