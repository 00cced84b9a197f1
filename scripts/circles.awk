# Prints each set of C files that call each other in a circle: its size, and then its files.
#
# It reads sources as clang-format leaves them: a definition begins in the first column, and its
# braces stand alone there. A call through a table of hooks is no call, and a call from a header's
# inline function counts for the files that use that function.

function strip_comments_and_strings(text,    kept, at) {
  kept = ""
  while (text != "") {
    if (in_comment) {
      if (!(at = index(text, "*/"))) return kept
      text = substr(text, at + 2)
      in_comment = 0
    } else if (match(text, /\/\*|"([^"\\]|\\.)*"|'([^'\\]|\\.)*'/)) {
      in_comment = substr(text, RSTART, RLENGTH) == "/*"
      kept = kept substr(text, 1, RSTART - 1)
      text = substr(text, RSTART + RLENGTH)
    } else {
      return kept text
    }
  }
  return kept
}

# Marks in `reached` all that `node` uses, directly or not. Nodes are files and inline functions.
function visit(start, node,    names, count, i, next_node) {
  if ((start, node) in reached) return
  reached[start, node] = 1
  count = split(uses[node], names, " ")
  for (i = 1; i <= count; i++) {
    next_node = home[names[i]]
    if (next_node != "") visit(start, next_node)
  }
}

FNR == 1 {
  in_comment = in_body = 0
  if (FILENAME ~ /\.c$/) files[++file_count] = FILENAME
}

{ $0 = strip_comments_and_strings($0) }

!in_body && /^[A-Za-z_]/ && match($0, /[A-Za-z_0-9]+\(/) {
  name = substr($0, RSTART, RLENGTH - 1)
  is_private = /^static/
}

/^\{/ {
  in_body = 1
  node = FILENAME ~ /\.c$/ ? FILENAME : name
  if (!is_private || node == name) home[name] = node
}

in_body {
  for (text = $0; match(text, /(stw|stow)_[a-z_0-9]+/); text = substr(text, RSTART + RLENGTH)) {
    used = substr(text, RSTART, RLENGTH)
    if (!((node, used) in is_listed)) uses[node] = uses[node] " " used
    is_listed[node, used] = 1
  }
}

/^\}/ { in_body = 0 }

END {
  for (i = 1; i <= file_count; i++) visit(files[i], files[i])
  for (i = 1; i <= file_count; i++) {
    if (files[i] in is_printed) continue
    size = 0
    members = ""
    for (j = i; j <= file_count; j++) {
      if (!((files[i], files[j]) in reached && (files[j], files[i]) in reached)) continue
      is_printed[files[j]] = 1
      members = members " " files[j]
      size++
    }
    if (size > 1) print size members
  }
}
