# Finds what each file declares, and tells the uses of those names from members spelled the same.
#   kind_of[file, name]    "private", "macro" or "external", for each name at file scope
#   declarers[name]        the headers that declare it, each after a SUBSEP
#   mentions[file, tag]    set for each struct, union or enum tag that the file writes
#   is_member[at]          set where a struct or union declares a member

function is_name(at) {
    return token[at] ~ /^[A-Za-z_]/
}

function is_header(file) {
    return file ~ /\.h$/
}

function opens_type(at) {
    return token[at] ~ /^(struct|union|enum)$/
}

function declare(at, kind,    file, name) {
    file = file_of[at]
    name = token[at]
    if (!((file, name) in kind_of) && is_header(file))
        declarers[name] = declarers[name] SUBSEP file
    if (!((file, name) in kind_of) || kind == "private")
        kind_of[file, name] = kind
}

function is_capitals(at) {
    return token[at] ~ /^[A-Z][A-Z0-9_]*$/
}

# True at the name in `type name;`, `type name[2]`, `type name(void)` or `type (*name)(void)`.
function is_declarator(at, parentheses,    star) {
    if (!is_name(at) || opens_type(at - 1))
        return 0
    if (parentheses) {
        star = at - 1 - (token[at - 1] == "const")
        # A calling convention may stand before the star.
        return parentheses == 1 && token[star] == "*" && token[at + 1] ~ /^[)[]$/ &&
               token[star - 1 - is_capitals(star - 1)] == "("
    }
    # An attribute, such as STW_PRINTF(1, 2) or _Alignas(8), or the type before (*name).
    if (token[at + 1] == "(")
        return token[at] !~ /^_/ && !is_capitals(at) && token[at + 2 + is_capitals(at + 2)] != "*"
    return token[at + 1] ~ /^[=;,:[]$/
}

# Each of the next four reads from `at`, and returns the number of the last token that it took.

function read_enumerators(at, at_file_scope,    nesting) {
    for (; token[at] != "}"; at++) {
        nesting += (token[at] == "(") - (token[at] == ")")
        if (at_file_scope && !nesting && !directive_of[at] && is_name(at) &&
            (token[at - 1] ~ /^[{,]$/ || directive_of[at - 1]) && token[at + 1] != "(")
            declare(at, "private")
    }
    return at
}

function read_members(at, at_file_scope,    nesting, named) {
    for (; token[at] != "}"; at++) {
        if (directive_of[at])
            continue
        nesting += (token[at] == "(") - (token[at] == ")")
        if (opens_type(at))
            at = read_type(at, at_file_scope)
        else if (!nesting && token[at] ~ /^[;,]$/)
            named = 0
        else if (!named && is_declarator(at, nesting))
            named = is_member[at] = 1
    }
    return at
}

function read_type(at, at_file_scope,    keyword) {
    keyword = token[at]
    if (is_name(at + 1)) {
        at++
        mentions[file_of[at], token[at]] = 1
        if (token[at + 1] == "{" && at_file_scope) {
            declare(at, "private")
            defines_tag[file_of[at], token[at]] = 1
        }
    }
    if (token[at + 1] != "{")
        return at
    if (keyword == "enum")
        return read_enumerators(at + 2, at_file_scope)
    return read_members(at + 2, at_file_scope)
}

# A function's body or an initializer.
function read_block(at,    start, depth) {
    for (start = at; at <= last_token[file_of[start]]; at++) {
        if (directive_of[at])
            continue
        depth += (token[at] == "{") - (token[at] == "}")
        if (!depth)
            return at
        if (opens_type(at))
            at = read_type(at, 0)
    }
    fail(file_of[start] ": each branch of an #if must close the braces that it opens")
}

function find_declarations(file,    at, nesting, private, named, is_body) {
    for (at = first_token[file]; at <= last_token[file]; at++) {
        if (directive_of[at])
            continue
        nesting += (token[at] == "(") - (token[at] == ")")
        if (opens_type(at)) {
            at = read_type(at, 1)
        } else if (token[at] == "{" && token[at - 1] != "\"C\"") {
            is_body = token[at - 1] == ")" && !nesting
            at = read_block(at)
            if (is_body)
                private = named = 0
        } else if (token[at] == "static" || token[at] == "typedef") {
            private = 1
        } else if (token[at] == ";") {
            private = named = 0
        } else if (token[at] == "," && !nesting) {
            named = 0
        } else if (!named && is_declarator(at, nesting)) {
            declare(at, private ? "private" : "external")
            named = 1
        }
    }
}

# Sets definition[file, macro] to its directive, and position[directive, parameter] from 1.
function find_macros(file,    at, name, count) {
    for (at = first_token[file]; at <= last_token[file]; at++) {
        if (directive_of[at] != at || token[at + 1] != "define")
            continue
        name = at + 2
        if (!((file, token[name]) in definition))
            macros_of[file] = macros_of[file] " " name
        declare(name, "macro")
        definition[file, token[name]] = at
        if (token[name + 1] != "(" || before[name + 1] != "")
            continue
        for (count = 1; token[name + 2 * count - 1] != ")" && is_name(name + 2 * count); count++)
            position[at, token[name + 2 * count]] = count
    }
}

# The file that declares `name` as `file` sees it, or "".
function declarer(file, name,    headers, count) {
    if ((file, name) in kind_of)
        return file
    if (name in declarers)
        for (count = split(declarers[name], headers, SUBSEP); count > 1; count--)
            if ((file, headers[count]) in sees)
                return headers[count]
    return ""
}

# True if the macro takes the spelling of that argument, as the second of offsetof does.
function spells_argument(file, macro, argument,    directive, at, spelled) {
    if (macro == "offsetof")
        return argument == 2
    file = declarer(file, macro)
    if (!((file, macro) in definition) || (file, macro) in expanding)
        return 0
    directive = definition[file, macro]
    expanding[file, macro] = 1
    for (at = directive; directive_of[at] == directive && !spelled; at++)
        if ((directive, token[at]) in position && position[directive, token[at]] == argument)
            spelled = is_spelling(at)
    delete expanding[file, macro]
    return spelled
}

# True where a name stands for a member, or for a piece of a longer name.
function is_spelling(at,    back, nesting, argument) {
    if (at in is_member || token[at - 1] ~ /^(\.|->|##)$/ || token[at + 1] == "##")
        return 1
    if (token[at - 1] !~ /^[(,]$/)
        return 0
    argument = 1
    for (back = at - 1; back > 1 && token[back] != ";"; back--) {
        nesting += (token[back] ~ /^[)}]$/) - (token[back] ~ /^[({]$/)
        if (nesting < 0)
            return token[back] == "(" && spells_argument(file_of[at], token[back - 1], argument)
        argument += !nesting && token[back] == ","
    }
    return 0
}
