foreach(name deferred kinds lifetime orders points slices presents)
  stowage_test(${name} LIBRARIES test_fixture)
endforeach()
