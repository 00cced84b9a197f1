# examples/windowed, with a driver that sometimes finds its swapchain out of date.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()
find_package(glfw3 REQUIRED)
add_executable(windowed_out_of_date out_of_date.c $<TARGET_OBJECTS:example_windowed>)
target_link_libraries(windowed_out_of_date PRIVATE example_device glfw)
add_dependencies(windowed_out_of_date example_windowed)
target_link_options(windowed_out_of_date PRIVATE
                    LINKER:--wrap=vkAcquireNextImageKHR LINKER:--wrap=vkQueuePresentKHR)
add_test(NAME examples.windowed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/drive $<TARGET_FILE:windowed_out_of_date>)
set_tests_properties(examples.windowed PROPERTIES LABELS driver TIMEOUT 300
  ENVIRONMENT "STOWAGE_PIPELINE_CACHE_DIR=off;VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC=1")
