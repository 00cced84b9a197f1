add_library(sim_rig STATIC rig.c work_rig.c)
target_link_libraries(sim_rig PUBLIC stowage_sim test_support)

foreach(name copies formats hazards host_copies memory placement profile time vulkaninfo)
  stowage_test(${name} LIBRARIES sim_rig)
endforeach()

include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)
stowage_test(real LIBRARIES sim_rig stowage_gpu LABELS driver)
stowage_shaders(sim_real_test SOURCES shaders/colour.vert shaders/colour.frag)
