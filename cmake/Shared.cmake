# stowage_shared_library(NAME [HEADER...]) adds the target NAME_shared: a shared library called NAME,
# with the static core's objects. It exports what the core's public headers and these declare.
function(stowage_shared_library name)
  set(target ${name}_shared)
  add_library(${target} SHARED $<TARGET_OBJECTS:stowage> $<TARGET_OBJECTS:stowage_base>)
  target_link_libraries(${target} PUBLIC stowage_headers PRIVATE Threads::Threads)

  # Before 1.0, each minor version may break the interface. A release that raises STOW_HEADER_VERSION
  # does break it, and so must change this.
  if(PROJECT_VERSION_MAJOR EQUAL 0)
    set(interface_version 0.${PROJECT_VERSION_MINOR})
  else()
    set(interface_version ${PROJECT_VERSION_MAJOR})
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C
                        VERSION ${PROJECT_VERSION} SOVERSION ${interface_version})
  if(PROJECT_IS_TOP_LEVEL)
    set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                                    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  endif()
  if(NOT STOWAGE_INSTALL)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()

  if(ANDROID)
    # Android 15 runs with 16 KiB pages, for which NDKs before r28 do not align.
    target_link_options(${target} PRIVATE LINKER:-z,max-page-size=16384)
  endif()

  if(WIN32)
    # With dllexport in the objects, every program that links the static library would export them.
    file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/stowage/*.h)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers} ${ARGN})
    set(exports "")
    foreach(header IN LISTS headers ARGN)
      file(READ ${header} text)
      string(REGEX MATCHALL "\nSTOW_API[^(;]*" declarations "${text}")
      list(TRANSFORM declarations REPLACE "^.*[ *\n]" "")
      list(APPEND exports ${declarations})
    endforeach()
    list(JOIN exports "\n" exports)
    file(CONFIGURE OUTPUT ${name}.def CONTENT "EXPORTS\n${exports}\n")
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.def)

    if(MINGW)
      # Thread-local variables would otherwise make the DLL need libgcc's.
      target_link_options(${target} PRIVATE -static-libgcc)
    else()
      # NAME.lib is the static library.
      set_target_properties(${target} PROPERTIES ARCHIVE_OUTPUT_NAME ${target})
    endif()
  endif()
endfunction()

stowage_shared_library(stowage)
add_library(stowage::shared ALIAS stowage_shared)
