foreach(name budget dip eviction reclaim)
  stowage_test(${name} LIBRARIES compaction_models)
endforeach()

foreach(name requests shortage strain)
  stowage_test(${name} LIBRARIES test_fixture)
endforeach()
