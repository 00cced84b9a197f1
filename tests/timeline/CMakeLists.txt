foreach(name deferred kinds lifetime points)
  stowage_test(${name} LIBRARIES engine_on_sim)
endforeach()
