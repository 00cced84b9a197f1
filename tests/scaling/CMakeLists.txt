# Not a test: scripts/scaling runs it under callgrind.
add_executable(scaling_workload workload.c)
target_include_directories(scaling_workload PRIVATE ..)
target_link_libraries(scaling_workload PRIVATE stowage_trace stowage_sim)
