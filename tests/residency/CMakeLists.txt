add_library(residency_support STATIC scene.c world.c)
target_link_libraries(residency_support PUBLIC engine_on_sim)

foreach(name bindless budget model plan resource)
  stowage_test(${name} LIBRARIES residency_support)
endforeach()
