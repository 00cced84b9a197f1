# cmake -DPAGE=FOLDER -DSCRIPTS=a.js,b.js -DOUTPUT=FILE.c -P embed.cmake joins the page's sources into
# one C array. It ends within the body, to which page.c adds the data. The scripts are modules,
# which become one by losing their imports and exports: so each must follow those that it imports.
file(READ ${PAGE}/page.html text)
file(READ ${PAGE}/page.css style)
string(APPEND text "<script>\n'use strict';\n")
string(REPLACE "," ";" SCRIPTS ${SCRIPTS})
foreach(name ${SCRIPTS})
  file(READ ${PAGE}/${name} script)
  string(REGEX REPLACE "\nimport [^;]*;" "" script "${script}")
  string(REPLACE "\nexport " "\n" script "${script}")
  string(APPEND text "${script}\n")
endforeach()
string(REPLACE "/* page.css */" "${style}" text "${text}</script>\n")
string(HEX "${text}" hex)
string(REGEX REPLACE ".." "0x\\0," bytes ${hex})
file(WRITE ${OUTPUT} "const unsigned char report_page_text[] = {${bytes}0};\n")
