# Turns `readelf --dyn-syms --wide` into assembly for a link-time stub, and writes its version
# script. Each symbol keeps its newest version in `allowed`, with its type, binding and size.
#
# Newer versions are there too, but not as the default. New code cannot bind to them, and yet a
# program links against a prebuilt library that already has. The same goes for a symbol that the
# library keeps for old programs alone, such as __cpu_model: new code takes it from libgcc.a.

function rank(version,    parts, count) {
    count = split(version, parts, /[_.]/)
    return parts[2] * 1000000 + parts[3] * 1000 + (count > 3 ? parts[4] : 0)
}

function hide(symbol, its_version, kind) {
    hidden[symbol "@" its_version] = kind
    members[its_version] = members[its_version] ""
}

BEGIN {
    for (i = split(allowed, list, " "); i > 0; i--) is_allowed[list[i]] = 1
    PROCINFO["sorted_in"] = "@ind_str_asc"
}

{ sub(/\[VARIANT_PCS\]/, "") }

$1 ~ /^[0-9]+:$/ && $7 != "UND" && $7 != "ABS" && split($8, name, /@+/) == 2 {
    symbol = name[1]
    if ($8 ~ /@@/) has_default[symbol] = 1
    if (!(name[2] in is_allowed)) {
        hide(symbol, name[2], $4)
        next
    }
    if (symbol in version && rank(version[symbol]) > rank(name[2])) next
    version[symbol] = name[2]
    size[symbol] = $3
    type[symbol] = $4
    binding[symbol] = $5
}

function define(label, kind, bytes) {
    if (kind ~ /FUNC/) {
        print ".text\n.type " label ", %function\n" label ": ret"
        return
    }
    print (kind == "TLS" ? ".section .tbss,\"awT\",%nobits" : ".data")
    print ".type " label (kind == "TLS" ? ", %tls_object" : ", %object")
    print ".size " label ", " bytes "\n.balign 32\n" label ": .zero " bytes
}

END {
    for (symbol in version) {
        if (!(symbol in has_default)) {
            hide(symbol, version[symbol], type[symbol])
            continue
        }
        members[version[symbol]] = members[version[symbol]] " " symbol ";"
        print (binding[symbol] == "WEAK" ? ".weak " : ".globl ") symbol
        define(symbol, type[symbol], size[symbol])
    }
    for (versioned in hidden) {
        label = "hidden_" (++count)
        print ".globl " label "\n.symver " label ", " versioned ", remove"
        define(label, hidden[versioned], 8)
    }
    print ".section .note.GNU-stack,\"\",%progbits"
    for (each in members) {
        print each " {" (members[each] ? " global:" members[each] : "") " };" > script
    }
}
