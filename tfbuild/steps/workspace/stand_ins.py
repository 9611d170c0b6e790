"""Giving a step stand-ins for package managers."""

import shutil
from pathlib import Path

from tfbuild.platforms import Platform, Python
from tfbuild.settings import pip_arguments
from tfbuild.steps.context import Services
from tfbuild.toolchain import paths
from tfbuild.toolchain.recipe_steps import write

ASKED = "asked"  # in the step's folder
OFFLINE = "offline"  # the same; it exists if the step has no network
STOP = "stop"  # the same; once it exists, tfbuild kills the command
CURL_RULE = "curl-{}.sh"  # the same; a part's shell that may answer in place of "$curl" "$@"
_SCRIPT = Path(__file__).with_name("inside") / "stand_in.py"
_PYTHON_MANAGERS = ("pip", "pip3", "pipx", "uv")
# Scripts choose their branch by which of these exists.
_SYSTEM_MANAGERS = {
    "glibc": (
        *("yum", "dnf", "microdnf", "yum-config-manager"),
        *("apt", "apt-get", "manylinux-install-clang"),
    ),
    "musl": ("apk", "manylinux-install-clang"),
}
_SUDO = """#!/bin/bash
while [[ $1 == -* ]]; do
  [[ $1 == -[ug] ]] && shift
  shift
done
exec env "$@"
"""
# The proxy's answers stay, so no retry can succeed, and scripts retry for hours, or for ever.
_CURL = f"""#!/bin/bash
curl=$(PATH={paths.CHOSEN_TOOLS}/bin:{paths.LIBRARIES}/bin:{paths.EXTRAS}/bin type -P curl) ||
  {{ echo "bash: curl: command not found" >&2; exit 127; }}
[[ -e {paths.STEP}/{OFFLINE} ]] || exec "$curl" "$@"
for rule in {paths.STEP}/{CURL_RULE.format("*")}; do
  [[ -f $rule ]] && source "$rule"
done
"$curl" "$@" --retry 0
status=$?
if ((status == 6)) || [[ $status =~ ^(18|22|56)$ && -e {paths.PROXY}/asked ]]; then
  echo "$*" >> {paths.STEP}/{OFFLINE}
  if (($(grep -cxF -- "$*" {paths.STEP}/{OFFLINE}) >= 3)); then
    touch {paths.STEP}/{STOP} && exec sleep infinity
  fi
fi
exit $status
"""
_PIP_MAIN = f"""import os, sys
os.execv("{paths.STAND_INS}/bin/pip", ["pip", *sys.argv[1:]])
"""


def _managers(platform: Platform) -> tuple[str, ...]:
    return _PYTHON_MANAGERS + _SYSTEM_MANAGERS[platform.libc.name]


def programs(platform: Platform) -> tuple[str, ...]:
    """Those that a distribution has in /usr/bin."""
    return (*_managers(platform), "sudo", "ldconfig")


def folder(services: Services, platform: Platform) -> Path:
    """To be mounted at paths.STAND_INS."""

    def make() -> Path:
        made = services.cache.folder()
        for script in (_SCRIPT, Path(pip_arguments.__file__)):
            shutil.copyfile(script, made / script.name)
        start = f"exec {paths.INTERPRETER} -IB {paths.STAND_INS}/{_SCRIPT.name}"
        for name in _managers(platform):
            write(made / "bin" / name, f'#!/bin/bash\n{start} {name} "$@"\n', 0o755)
        write(made / "bin/curl", _CURL, 0o755)
        write(made / "bin/sudo", _SUDO, 0o755)
        (made / "bin/ldconfig").symlink_to("/sbin/ldconfig")
        return made

    return services.once(("stand-ins", platform.libc.name), make)


def add_to_venv(venv: Path, python: Python) -> None:
    """`python -m pip`, and pip beside python. A pinned pip is linked in around these."""
    write(venv / python.site_packages / "pip/__main__.py", _PIP_MAIN)
    for name in ("pip", "pip3"):
        (venv / "bin" / name).unlink(missing_ok=True)
        (venv / "bin" / name).symlink_to(f"{paths.STAND_INS}/bin/pip")
