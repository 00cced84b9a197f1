# Included as "gpu/gpu.h", "trace/trace.h" and so on.
add_library(stowage_gpu STATIC gpu/gpu.c gpu/selection.c)
target_include_directories(stowage_gpu PUBLIC .)
target_link_libraries(stowage_gpu PUBLIC stowage stowage_base PkgConfig::VULKAN_LOADER)
# For every program that opens a driver.
add_library(stowage_driver_sanitizers INTERFACE)
target_link_libraries(stowage_gpu INTERFACE stowage_driver_sanitizers)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # An object, since the linker would not take from an archive what the sanitizer also defines.
  add_library(stowage_gpu_sanitizers OBJECT gpu/sanitizers.c)
  if(STOWAGE_SANITIZE)
    target_link_libraries(stowage_driver_sanitizers INTERFACE $<TARGET_OBJECTS:stowage_gpu_sanitizers>)
    add_dependencies(stowage_driver_sanitizers stowage_gpu_sanitizers)
  endif()
endif()

add_library(stowage_trace STATIC trace/trace.c)
target_include_directories(stowage_trace PUBLIC .)
target_link_libraries(stowage_trace PUBLIC stowage stowage_base)

# What the commands share.
add_library(stowage_cli_common STATIC cli/command.c cli/device.c cli/mirror.c cli/output.c
                                      cli/terminal.c)
target_link_libraries(stowage_cli_common PUBLIC stowage_gpu stowage_sim stowage_base
                                                PkgConfig::JANSSON)

add_subdirectory(report)

add_library(stowage_replay STATIC cli/replay.c)
target_link_libraries(stowage_replay PUBLIC stowage_cli_common stowage_report stowage_trace)

add_executable(stowage_cli
  cli/info.c
  cli/main.c
  cli/replay_command.c
  cli/replay_print.c
  cli/report_command.c)
set_target_properties(stowage_cli PROPERTIES OUTPUT_NAME stowage
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(stowage_cli PRIVATE STOWAGE_VERSION="${PROJECT_VERSION}")
target_link_libraries(stowage_cli PRIVATE stowage_replay stowage_base)
add_subdirectory(demo)

include(GNUInstallDirs)
install(TARGETS stowage_cli)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_library(stowage_record STATIC cli/record_books.c cli/record_domain.c cli/record_folder.c
                                    cli/record_output.c cli/record_program.c cli/record_receiver.c)
  target_compile_definitions(stowage_record PRIVATE STOWAGE_VERSION="${PROJECT_VERSION}")
  target_link_libraries(stowage_record PUBLIC stowage_cli_common)
  target_sources(stowage_cli PRIVATE cli/record_command.c)
  target_link_libraries(stowage_cli PRIVATE stowage_record)
  add_subdirectory(layer)
else()
  target_sources(stowage_cli PRIVATE cli/record_unsupported.c)
endif()
