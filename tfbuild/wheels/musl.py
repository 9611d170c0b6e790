"""What a wheel can count on in musl, beyond what its symbol table says."""

import re

# From 1.2.5 on. A musllinux tag cannot ask for that, and Alpine had 1.2.4 until 3.19.
TOO_NEW = frozenset({"preadv2", "pwritev2", "statx"})
# musl no longer exports these with 64 in their names, but its loader still finds them.
_LARGE_FILE_FUNCTIONS = """
    aio_cancel aio_error aio_fsync aio_read aio_return aio_suspend aio_write alphasort creat
    fallocate fgetpos fopen freopen fseeko fsetpos fstat fstatat fstatfs fstatvfs ftello ftruncate
    ftw getdents getrlimit glob globfree lio_listio lockf lseek lstat mkostemp mkostemps mkstemp
    mkstemps mmap nftw open openat posix_fadvise pread preadv prlimit pwrite
    pwritev readdir scandir sendfile setrlimit stat statfs statvfs tmpfile truncate versionsort
    __fxstat __fxstatat __lxstat __xstat
"""
LOADER_ALIASES = frozenset(
    {"readdir64_r", *(f"{name}64" for name in _LARGE_FILE_FUNCTIONS.split())}
)
LIBC = re.compile(r"libc\.so|(libc\.|ld-)musl-\w+\.so\.1")
GLIBC_LIBRARY = re.compile(
    r"lib(c\.so\.6|m\.so\.6|dl\.so\.2|pthread\.so\.0|resolv\.so\.2|(rt|util|anl|mvec|nsl)\.so\.1)"
    r"|ld-linux.*"
)
