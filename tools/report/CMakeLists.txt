# The readers stand alone, so that a fuzzer needs nothing else.
add_library(stowage_report_reader STATIC fields.c reader.c snapshot_check.c vma_dump.c)
target_include_directories(stowage_report_reader PUBLIC ..)
target_link_libraries(stowage_report_reader PUBLIC stowage stowage_base PkgConfig::JANSSON)

set(scripts text.js colours.js table.js canvas.js snapshots.js model.js compare.js search.js
            moments.js summary.js chart.js changes.js map_layout.js map_painter.js map_view.js
            selection.js map.js blocks.js largest.js transients.js main.js)
list(JOIN scripts "," script_names)
list(TRANSFORM scripts PREPEND page/)
add_custom_command(
  OUTPUT page_text.c
  COMMAND ${CMAKE_COMMAND} -DPAGE=${CMAKE_CURRENT_SOURCE_DIR}/page -DSCRIPTS=${script_names}
          -DOUTPUT=page_text.c -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake page/page.html page/page.css ${scripts}
  COMMENT "Embedding the report's page"
  VERBATIM)

add_library(stowage_report STATIC chart.c compare.c compare_print.c delta.c history.c page.c
                                  page_text.c)
target_link_libraries(stowage_report PUBLIC stowage_report_reader stowage_cli_common)
