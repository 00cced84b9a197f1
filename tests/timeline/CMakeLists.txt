foreach(name deferred kinds lifetime orders points)
  stowage_test(${name} LIBRARIES engine_on_sim)
endforeach()
