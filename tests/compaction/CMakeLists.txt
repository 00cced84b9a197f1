add_library(compaction_models STATIC scene.c world.c)
target_link_libraries(compaction_models PUBLIC test_fixture)

foreach(name model plan pool resource)
  stowage_test(${name} LIBRARIES compaction_models)
endforeach()
stowage_test(transfers LIBRARIES test_fixture)
