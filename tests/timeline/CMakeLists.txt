foreach(name deferred kinds lifetime orders points slices presents)
  stowage_test(${name} LIBRARIES engine_on_sim)
endforeach()
