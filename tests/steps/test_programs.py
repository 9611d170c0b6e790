"""Programs in a wheel still run after repair, however the wheel is installed."""

import subprocess
import sys

import pytest

from support import Project, environment, pip_install

LIBRARY = "mkdir -p /usr/local/lib; library /usr/local/lib/libfoo.so foo.c"
FILES = {
    "foo.c": "int foo(void) { return 5; }",
    "five.c": """
        #include <signal.h>
        #include <stdio.h>
        int foo(void);
        int main(int argc, char **argv) { printf("%d %s %d", foo(), argv[1], signal(SIGPIPE, SIG_DFL) == SIG_IGN); }
    """,
    "tail.c": """
        #include <stdio.h>
        int main(void) {
          FILE *self = fopen("/proc/self/exe", "rb");
          char offset[11] = "", word[8] = "";
          long at = 0;
          fseek(self, -10, SEEK_END); fread(offset, 1, 10, self); sscanf(offset, "%ld", &at);
          fseek(self, at, SEEK_SET); fread(word, 1, 7, self); puts(word);
        }
    """,
    "embed.c": "const char *Py_GetVersion(void); const char *version(void) { return Py_GetVersion(); }",
    "main.c": "const char *version(void); int main(void) { return !version(); }",
}
SCRIPTS = "bin=$OUT/demo-1.0.data/scripts; mkdir -p $bin"
APPEND = "size=$(stat -c%s $bin/onefile); printf 'payload%010d' $size >> $bin/onefile"
LIBPYTHON = "-L$INCLUDE/../../lib -lpython3.11"


def test_appended_data_stays_at_its_offset(project):
    demo = project(f"{SCRIPTS}; gcc -g tail.c -o $bin/onefile; {APPEND}", files=FILES)
    demo.wheel("--test-command=onefile | grep payload")


def test_appended_data_that_bundling_would_move_is_refused(project):
    link = "gcc tail.c -Wl,--no-as-needed -lfoo -o $bin/onefile"
    demo = project(f"{SCRIPTS}; {LIBRARY}; {link}; {APPEND}", files=FILES)
    assert "onefile has data appended to it" in demo.wheel(status=1).stderr


@pytest.mark.parametrize(
    "script",
    [
        f"gcc main.c embed.c {LIBPYTHON} -o $bin/server",
        f"library /tmp/libembed.so embed.c {LIBPYTHON}; gcc main.c /tmp/libembed.so -Wl,-rpath,/tmp,--allow-shlib-undefined -o $bin/server",
    ],
)
def test_a_program_that_embeds_python_is_refused(project, script):
    failure = project(f"{SCRIPTS}; {script}", files=FILES).wheel(status=1).target["failure"]
    assert "libpython" in failure["message"] and "console script" in failure["hint"]


def test_a_program_may_embed_python_if_users_are_said_to_have_it(project):
    demo = project(f"{SCRIPTS}; gcc main.c embed.c {LIBPYTHON} -o $bin/server", files=FILES)
    demo.wheel("--exclude=libpython*")
    assert b"libpython3.11.so" in demo.members()["demo-1.0.data/scripts/server"]


@pytest.fixture(scope="module")
def wheel_of_programs(tmp_path_factory):
    script = f"""
        {SCRIPTS}; {LIBRARY}; data=$OUT/demo-1.0.data/data; mkdir -p $data/bin $data/libexec
        echo py3-none-any > /tmp/tag
        for path in $bin/script $data/bin/data $data/libexec/helper; do gcc five.c -lfoo -o $path; done
    """
    demo = Project(tmp_path_factory.mktemp("programs"), script, files=FILES)
    demo.wheel("--nightly")
    return demo.wheels()[0]


@pytest.mark.parametrize("way", ["venv", "user", "prefix", "target"])
def test_programs_find_their_bundled_library(wheel_of_programs, tmp_path, way):
    home = tmp_path / "home"
    if way == "venv":
        pip_install(home, wheel_of_programs)
    else:
        venv = [sys.executable, "-m", "venv", "--without-pip", "--system-site-packages"]
        subprocess.run([*venv, tmp_path / "venv"], check=True)
        pip = [
            sys.executable,
            "-m",
            "pip",
            "--python",
            tmp_path / "venv/bin/python",
            "install",
            "-q",
        ]
        option = "--user" if way == "user" else f"--{way}={home}"
        env = environment(PYTHONUSERBASE=home)
        subprocess.run([*pip, option, wheel_of_programs], check=True, env=env)
    for program in ("bin/script", "bin/data", "libexec/helper"):
        assert subprocess.check_output([home / program, "word"]) == b"5 word 0"


def test_programs_and_scripts_get_their_execute_bit_back(project):
    script = """
        module demo.c; mkdir -p $OUT/shop/bin; cd $OUT/shop/bin
        echo 'int main(void) { return 0; }' | gcc -xc - -o helper
        echo '#!/bin/sh' > wrapper; echo text > notes; chmod 644 *
    """
    demo = project(script)
    demo.wheel("--test-command=cd /opt/env/lib/*/*/shop/bin; ./helper; ./wrapper; test ! -x notes")
