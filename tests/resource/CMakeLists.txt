add_library(resource_contents STATIC contents.c)
target_link_libraries(resource_contents PUBLIC engine_parts)

foreach(name buffer fields image states lookup)
  stowage_test(${name} LIBRARIES resource_contents engine_on_sim)
endforeach()
stowage_test(gpu LIBRARIES resource_contents engine_on_gpu LABELS driver)
