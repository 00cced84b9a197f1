# Reads C files into one sequence of tokens, numbered from 1:
#   token[at]    its text
#   before[at]   the blanks, comments and system includes that precede it
#   file_of[at]  its file, whose tokens are first_token[file] to last_token[file]
#   directive_of[at]  the number of the # that opens its directive, or 0 in ordinary code
# A file's includes of the project's headers leave the text, and become included[file, 1...].

function fail(message) {
    print "amalgamate: " message >"/dev/stderr"
    exit 1
}

function read_lines(path, lines,    count, line, status) {
    while ((status = (getline line <path)) > 0) {
        sub(/\r$/, "", line)
        lines[++count] = line
    }
    if (status < 0)
        fail("cannot read " path)
    close(path)
    return count
}

function whole_text(path,    lines, count, number, text) {
    count = read_lines(path, lines)
    for (number = 1; number <= count; number++)
        text = text lines[number] "\n"
    return text
}

function exists(path,    line, status) {
    status = (getline line <path)
    close(path)
    return status >= 0
}

# The project's header that an #include line names, or "" for one of the system's.
function header_named(file, line,    name, beside) {
    match(line, /["<][^">]*/)
    name = substr(line, RSTART + 1, RLENGTH - 1)
    if (name ~ /^stowage\//)
        return public_root "/" name
    if (substr(line, RSTART, 1) == "<")
        return ""
    if (name !~ /\.h$/)
        fail(file " includes " name ", which is not a header")
    beside = file
    sub(/[^\/]*$/, name, beside)
    return exists(beside) ? beside : source_root "/" name
}

function read_include(file, line,    header) {
    header = header_named(file, line)
    if (header != "")
        included[file, ++include_count[file]] = header
    else if (line ~ /<xxhash\.h>/)
        gap = gap whole_text(xxhash)
    else
        gap = gap line "\n"
    if (line ~ /<windows\.h>/)
        includes_windows[file] = 1
}

# How many characters at the start of `line` are a blank or a comment.
function gap_length(line) {
    if (in_comment) {
        in_comment = !match(line, /\*\//)
        return in_comment ? length(line) : RSTART + 1
    }
    if (line ~ /^\/\*/) {
        in_comment = 1
        return 2
    }
    return match(line, /^([ \t]+|\/\/.*|\\$)/) ? RLENGTH : 0
}

function read_line(file, line,    size, continued) {
    continued = line ~ /\\$/
    for (; line != ""; line = substr(line, size + 1)) {
        if ((size = gap_length(line))) {
            gap = gap substr(line, 1, size)
            continue
        }
        match(line, /^([A-Za-z0-9_]+|"([^"\\]|\\.)*"|'([^'\\]|\\.)*'|->|##|\.\.\.|.)/)
        size = RLENGTH
        token[++token_count] = substr(line, 1, size)
        if (!open_directive && token[token_count] == "#")
            open_directive = token_count
        before[token_count] = gap
        file_of[token_count] = file
        directive_of[token_count] = open_directive
        gap = ""
    }
    gap = gap "\n"
    if (!continued && !in_comment)
        open_directive = 0
}

# Reads a file and its headers, and appends each to files[] after all that it includes.
# sees[file, other] is set for the file itself and every header that it reaches.
function read_file(file,    lines, count, number, header, other) {
    if (file in first_token)
        return
    first_token[file] = token_count + 1
    count = read_lines(file, lines)
    for (number = 1; number <= count; number++) {
        if (!in_comment && lines[number] ~ /^[ \t]*#[ \t]*include/)
            read_include(file, lines[number])
        else
            read_line(file, lines[number])
    }
    last_token[file] = token_count
    ending[file] = gap
    gap = ""

    sees[file, file] = 1
    for (number = 1; number <= include_count[file]; number++) {
        header = included[file, number]
        read_file(header)
        for (other = 1; other <= file_count; other++)
            if ((header, files[other]) in sees)
                sees[file, files[other]] = 1
    }
    files[++file_count] = file
}
