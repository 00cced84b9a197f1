target_sources(stowage PRIVATE cache.c cache_file.c cache_path.c cache_save.c compile.c compute.c
                               destroy.c driver.c graphics.c layout.c pipelines.c shader.c spirv.c
                               stage.c state_table.c vertex.c)
