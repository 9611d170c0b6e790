"""What errors in a step's log mean on musl, and what to do about them."""

_PORT = 'make the code do without it unless __GLIBC__ is defined, or set skip = "*-musllinux_*"'

HINTS = (
    (
        r"fatal error: ((?:execinfo|error|fpu_control|obstack|argp|fts|sys/(?:cdefs|queue)"
        r"|gnu/[\w-]+)\.h): No such file",
        "{0} is glibc's, and musl has no such header; " + _PORT,
    ),
    (
        r"(\w+_np)\W+ was not declared|implicit declaration of function \W(\w+_np)\b",
        "{0} is glibc's, and musl has no such function; " + _PORT,
    ),
    (
        r"Error relocating \S+: (?!_?Py)(\w+): symbol not found",
        "neither musl nor a library that is linked has {0}; " + _PORT,
    ),
    (
        r"Error relocating \S+: unsupported relocation type (?:37|1032)\b",
        "musl cannot load the ifunc and target_clones attributes; " + _PORT,
    ),
    (
        r"initial-exec TLS resolves to dynamic definition",
        "musl cannot load a module with initial-exec TLS; drop -ftls-model for this target",
    ),
)
