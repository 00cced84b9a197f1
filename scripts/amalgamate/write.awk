# Joins the C files named as arguments into one, after read.awk and names.awk. Set with -v:
#   source_root, public_root   where "a/b.h" and <stowage/c.h> are found
#   xxhash                     the file that replaces #include <xxhash.h>
#   source_out, header_out     the files to append to; public headers go to the second
#
# Every header is written once, before its first user. A name that is private to a source file, or
# that two headers declare, gets that file's name in front: `release` in memory/free.c becomes
# memory_free__release. A source file's macros end with it.

function short_name(file) {
    if (is_public(file))
        return substr(file, length(public_root) + 2)
    return substr(file, length(source_root) + 2)
}

function is_public(file) {
    return index(file, public_root "/") == 1
}

# True if another file names the struct `tag` without seeing this one, so that the two must agree.
function is_opaque(file, tag,    number, other, owner) {
    for (number = 1; number <= file_count; number++) {
        other = files[number]
        if (!((other, tag) in mentions) || !((file, other) in sees || is_header(file)))
            continue
        owner = declarer(other, tag)
        if (!((owner, tag) in defines_tag))
            return 1
    }
    return 0
}

# True if a macro of the file could paste the name together, where no renaming would reach it.
function may_be_pasted(file, name,    at) {
    for (at = first_token[file]; at <= last_token[file]; at++)
        if (token[at + 1] == "##" && !((directive_of[at], token[at]) in position) &&
            index(name, token[at]) == 1)
            return 1
    return 0
}

function must_rename(file, name,    headers, rivals) {
    if (is_public(file) || kind_of[file, name] == "external")
        return 0
    if (name in declarers)
        rivals = split(declarers[name], headers, SUBSEP) - 1 - is_header(file)
    if (!rivals && (is_header(file) || kind_of[file, name] == "macro"))
        return 0
    return !is_opaque(file, name) && !may_be_pasted(file, name)
}

function unique_name(file, name,    prefix) {
    if (!((file, name) in unique)) {
        prefix = short_name(file)
        sub(/\.c$/, "", prefix)
        gsub(/[^A-Za-z0-9]/, "_", prefix)
        unique[file, name] = must_rename(file, name) ? prefix "__" name : name
    }
    return unique[file, name]
}

function renamed(at,    name, owner) {
    name = token[at]
    owner = declarer(file_of[at], name)
    if (owner == "" || unique_name(owner, name) == name)
        return name
    # The word after a #, and a macro's parameters.
    if (directive_of[at] == at - 1 || (directive_of[at], name) in position)
        return name
    if (kind_of[owner, name] != "macro" && is_spelling(at))
        return name
    return unique_name(owner, name)
}

function write_file(file,    out, at, macros, count) {
    out = is_public(file) ? header_out : source_out
    printf "\n/* ======== %s ======== */\n\n", short_name(file) >>out
    for (at = first_token[file]; at <= last_token[file]; at++)
        printf "%s%s", before[at], renamed(at) >>out
    printf "%s", ending[file] >>out
    if (!is_header(file))
        for (count = split(macros_of[file], macros, " "); count; count--)
            print "#undef " renamed(macros[count]) >>out
}

BEGIN {
    for (number = 1; number < ARGC; number++)
        read_file(ARGV[number])
    for (number = 1; number <= file_count; number++) {
        find_macros(files[number])
        find_declarations(files[number])
    }
    # windows.h defines hundreds of plain words as macros, so its users come last.
    for (number = 1; number <= file_count; number++)
        if (!(files[number] in includes_windows))
            write_file(files[number])
    for (number = 1; number <= file_count; number++)
        if (files[number] in includes_windows)
            write_file(files[number])
}
