# The shared library, linked from the static one's objects.
add_library(stowage_shared SHARED $<TARGET_OBJECTS:stowage> $<TARGET_OBJECTS:stowage_base>)
add_library(stowage::shared ALIAS stowage_shared)
target_link_libraries(stowage_shared PUBLIC stowage_headers PRIVATE Threads::Threads)

# Before 1.0, each minor version may break the interface. A release that raises STOW_HEADER_VERSION
# does break it, and so must change this.
if(PROJECT_VERSION_MAJOR EQUAL 0)
  set(interface_version 0.${PROJECT_VERSION_MINOR})
else()
  set(interface_version ${PROJECT_VERSION_MAJOR})
endif()
set_target_properties(stowage_shared PROPERTIES OUTPUT_NAME stowage LINKER_LANGUAGE C
                      VERSION ${PROJECT_VERSION} SOVERSION ${interface_version})
if(PROJECT_IS_TOP_LEVEL)
  set_target_properties(stowage_shared PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                                  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
if(NOT STOWAGE_INSTALL)
  set_target_properties(stowage_shared PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

if(ANDROID)
  # Android 15 runs with 16 KiB pages, for which NDKs before r28 do not align.
  target_link_options(stowage_shared PRIVATE LINKER:-z,max-page-size=16384)
endif()

if(WIN32)
  # With dllexport in the objects, every program that links the static library would export them.
  file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/stowage/*.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  set(exports "")
  foreach(header IN LISTS headers)
    file(READ ${header} text)
    string(REGEX MATCHALL "\nSTOW_API[^(;]*" declarations "${text}")
    list(TRANSFORM declarations REPLACE "^.*[ *\n]" "")
    list(APPEND exports ${declarations})
  endforeach()
  list(JOIN exports "\n" exports)
  file(CONFIGURE OUTPUT stowage.def CONTENT "EXPORTS\n${exports}\n")
  target_sources(stowage_shared PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/stowage.def)

  if(MINGW)
    # Thread-local variables would otherwise make the DLL need libgcc's.
    target_link_options(stowage_shared PRIVATE -static-libgcc)
  else()
    # stowage.lib is the static library.
    set_target_properties(stowage_shared PROPERTIES ARCHIVE_OUTPUT_NAME stowage_shared)
  endif()
endif()
