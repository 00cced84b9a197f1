# Turns the code blocks of one page into a source file. Set `language` to the blocks' tag.
# A block that begins with "static" stands at file level, and any other is a function's body.
BEGIN { print "#include \"docs/names.h\"" }
$0 == "```" language { inside = 1; begun = 0; next }
!inside { next }
/^```/ { if (in_function) print "return 0;\n}"; inside = in_function = 0; next }
!begun && /^(#|$)/ { print; next }
!begun {
    begun = 1
    in_function = !/^static/
    if (in_function) printf "int block_at_line_%d(void)\n{\n", FNR
    printf "#line %d \"%s\"\n", FNR, FILENAME
}
{ print }
