# Turns `readelf --dyn-syms --wide` into assembly for a link-time stub, and writes its version
# script. Each symbol keeps its newest version in `allowed`, with its type, binding and size.

function rank(version,    parts, count) {
    count = split(version, parts, /[_.]/)
    return parts[2] * 1000000 + parts[3] * 1000 + (count > 3 ? parts[4] : 0)
}

BEGIN {
    for (i = split(allowed, list, " "); i > 0; i--) is_allowed[list[i]] = 1
    PROCINFO["sorted_in"] = "@ind_str_asc"
}

{ sub(/\[VARIANT_PCS\]/, "") }

$1 ~ /^[0-9]+:$/ && $7 != "UND" && $7 != "ABS" && split($8, name, /@+/) == 2 {
    symbol = name[1]
    if (!(name[2] in is_allowed)) next
    if (symbol in version && rank(version[symbol]) > rank(name[2])) next
    version[symbol] = name[2]
    size[symbol] = $3
    type[symbol] = $4
    binding[symbol] = $5
}

END {
    for (symbol in version) {
        members[version[symbol]] = members[version[symbol]] " " symbol ";"
        print (binding[symbol] == "WEAK" ? ".weak " : ".globl ") symbol
        if (type[symbol] ~ /FUNC/) {
            print ".text\n.type " symbol ", %function\n" symbol ": ret"
            continue
        }
        print (type[symbol] == "TLS" ? ".section .tbss,\"awT\",%nobits" : ".data")
        print ".type " symbol (type[symbol] == "TLS" ? ", %tls_object" : ", %object")
        print ".size " symbol ", " size[symbol] "\n.balign 32\n" symbol ": .zero " size[symbol]
    }
    print ".section .note.GNU-stack,\"\",%progbits"
    for (each in members) print each " { global:" members[each] " };" > script
}
