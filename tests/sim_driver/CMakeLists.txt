if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()

add_library(sim_driver MODULE capabilities.c driver.c)
target_include_directories(sim_driver PRIVATE ..)
target_link_libraries(sim_driver PRIVATE stowage_sim stowage_base)
target_link_options(sim_driver PRIVATE LINKER:--exclude-libs,ALL)
set(manifest ${PROJECT_BINARY_DIR}/sim_driver.json)
file(GENERATE OUTPUT ${manifest} CONTENT [[{
  "file_format_version": "1.0.0",
  "ICD": {"library_path": "./tests/sim_driver/libsim_driver.so", "api_version": "1.3.0"}
}
]])

function(on_sim_driver name profile)
  add_test(NAME sim_driver.${name} COMMAND ${ARGN})
  set_tests_properties(sim_driver.${name} PROPERTIES LABELS driver TIMEOUT 300
    ENVIRONMENT "VK_DRIVER_FILES=${manifest};VK_ICD_FILENAMES=${manifest};STOWAGE_SIM_PROFILE=${profile}")
endfunction()

# Programs that use further queues where there are any, and run no shader.
on_sim_driver(transfer discrete transfer_gpu_test)
on_sim_driver(frame rebar frame_loop_gpu_test)
on_sim_driver(soak discrete stowage_soak --device gpu --validation --threads 4 --episodes 5
              --operations 60000)
