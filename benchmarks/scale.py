"""Large wheels and large trees."""

import os
import subprocess
import time
from pathlib import Path

from support import Project
from timing import CURRENT, Times, add_comment, both_releases, call


def peak_memory(project, *flags, release=CURRENT):
    """Builds and tests. Returns the megabytes of tfbuild's own process."""
    command, peak = [release.program, "wheel", "--py=3.11", *flags], 0
    with subprocess.Popen(
        command,
        cwd=project.folder,
        env=release.environment(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak = int(status.split()[0]) if status else peak
            time.sleep(0.02)
    assert process.returncode == 0
    return round(peak / 1000)


def large_wheels(folder, _):
    for megabytes in (100, 1000):
        script = f"""head -c {megabytes}000000 /dev/urandom > blob
            ld -r -b binary -z noexecstack blob -o blob.o; rm blob; module demo.c blob.o"""
        project = Project(folder / f"wheel-{megabytes}", script)
        start = time.perf_counter()
        peak = peak_memory(project, "--no-cache")
        print(f"| a {megabytes} MB wheel | {time.perf_counter() - start:.1f} s | {peak} MB |")


def one_edit(folder, rounds):
    files = {f"tree/{number // 100}/{number}.txt": os.urandom(2000) for number in range(50_000)}
    project = Project(folder / "project", files=files)
    project.commit()
    tree = project.folder / "tree"
    times = Times()
    peaks = []

    def build(release):
        peak = peak_memory(project, release=release)
        if release == CURRENT:
            peaks.append(peak)

    for release in both_releases():
        build(release)
    for turn in range(rounds):
        os.sync()
        times.measure("50,000 files: cp -a", call, "cp", "-a", tree, folder / f"copy-{turn}")
        for release in both_releases():
            add_comment(tree / "7/700.txt")
            os.sync()
            times.measure(f"50,000 files in git, one edit: {release.name}", build, release)
    times.show()
    print(f"| 50,000 files: peak memory | {max(peaks)} MB |")
