"""A cluster gives a local run's bytes."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest
import trustme

from dask_cluster import Cluster
from servers import wait_until
from support import TFBUILD, Project, answers, finish, require, returning

pytestmark = pytest.mark.slow

PARTS = range(3)
FILES = {
    "include/number.h": "#pragma once\nconstexpr int kNumber = 14;",
    "kernel.cu": '#include "number.h"\n__global__ void add(int *x) { *x += kNumber; }',
    "demo.c": returning("part0() + part1() + part2()", "int part0(), part1(), part2();"),
    **{
        f"part{n}.cpp": f"""#include <string>\n#include "number.h"
            extern "C" int part{n}() {{ return std::stoi(std::to_string(kNumber)); }}"""
        for n in PARTS
    },
}
SCRIPT = """
    git rev-parse HEAD > $OUT/commit
    for source in part*.cpp; do $CXX -fPIC -O2 -g -Iinclude -c $source & done
    if [[ $CUDA_HOME ]]; then
        nvcc -Xcompiler=-fPIC -Iinclude -c kernel.cu
        cuda="-L$CUDA_HOME/lib64 -lcudart_static -lrt -ldl -lpthread"
    fi
    wait
    module demo.c *.o -lstdc++ $cuda
"""
SETTINGS = """
    py = "3.11"
    arch = ["x86_64", "aarch64"]
    cuda = ["none", "13"]
    cuda-arch = "sm_80"
    skip = "*aarch64-cu13"
    strip = false
    no-cache = true
"""


def hashes(run):
    return {target["id"]: target["sha256"] for target in run.json["targets"]}


def workers_in(run):
    return {stage["worker"] for target in run.json["targets"] for stage in target["stages"]}


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    """The project, and the hashes of a local run."""
    demo = Project(tmp_path_factory.mktemp("matrix"), SCRIPT, SETTINGS, FILES)
    demo.commit()
    local = hashes(demo.wheel(answers(42)))
    assert len(local) == 3
    return demo, local


@pytest.mark.xdist_group("cluster-matrix")
@pytest.mark.parametrize(
    "borrows",
    [("layers", "downloads"), pytest.param((), marks=pytest.mark.long, id="empty caches")],
)
def test_arm64_and_cuda_have_a_local_runs_bytes_though_a_worker_is_killed(matrix, cluster, borrows):
    demo, local = matrix
    cluster.with_workers("first", "second", "doomed", borrows=borrows)
    client = demo.start(cluster.flag, answers(42))
    wait_until(lambda: cluster.workers["doomed"].runs(" part") or client.poll() is not None, 600)
    cluster.workers["doomed"].kill()
    run = finish(client)
    assert hashes(run) == local
    assert "lost the worker doomed" in run.stderr
    assert workers_in(run) == {"first", "second"}


@pytest.mark.long
@pytest.mark.xdist_group("cluster-matrix")
def test_so_they_have_if_none_is_killed(matrix, cluster):
    demo, local = matrix
    run = demo.wheel(cluster.with_workers("first", "second").flag, answers(42))
    assert hashes(run) == local
    assert "lost" not in run.stderr


@pytest.fixture
def two_hosts():
    """For each of two network namespaces, the command that enters it, and its address."""
    require(os.geteuid() == 0 and shutil.which("ip"), "network namespaces need root and iproute2")
    with ExitStack() as stack:
        pids = []
        for _ in range(2):
            holder = subprocess.Popen(
                ["unshare", "--net", "sh", "-c", "echo; exec cat"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
            stack.enter_context(holder).stdout.readline()
            pids.append(holder.pid)
        hosts = [
            (["nsenter", f"--net=/proc/{pid}/ns/net"], f"10.9.0.{n}")
            for n, pid in enumerate(pids, 1)
        ]
        pair = f"ip link add wire type veth peer name wire netns {pids[1]}"
        subprocess.run([*hosts[0][0], *pair.split()], check=True)
        for enter, address in hosts:
            script = (
                f"ip addr add {address}/24 dev wire && ip link set wire up && ip link set lo up"
            )
            subprocess.run([*enter, "sh", "-c", script], check=True)
        yield hosts


def certificate(authority, folder, name):
    """Dask's options for a server, and its variables for a client."""
    ca = folder / f"{name}-ca.pem"
    both = folder / f"{name}.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(both)
    prefix = "DASK_DISTRIBUTED__COMM__TLS__"
    # As a CI system gives secrets: the text, and no file.
    variables = {
        f"{prefix}CA_FILE": ca.read_text(),
        f"{prefix}CLIENT__CERT": both.read_text(),
        f"{prefix}CLIENT__KEY": both.read_text(),
    }
    return ("--tls-ca-file", ca, "--tls-cert", both, "--tls-key", both), variables


def test_across_network_namespaces_it_takes_tls_and_the_right_certificate(
    project, two_hosts, tmp_path
):
    # With the step's own core held, its compile has to cross over.
    script = """
        exec 9< /run/jobs/core-0
        python -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
        $CC -fPIC -I$INCLUDE -c demo.c
        exec 9<&-
        module demo.o
    """
    demo = project(script, 'py = "3.11"\nno-cache = true')
    local = demo.wheel("-j2")
    authority = trustme.CA()
    options, variables = certificate(authority, tmp_path, "member")
    (near, near_address), (far, far_address) = two_hosts
    with Cluster(tmp_path / "cluster", *options, host=near_address, within=near) as cluster:
        cluster.add_worker("near", *options, host=near_address, within=near)
        cluster.add_worker("far", *options, host=far_address, within=far)
        cluster.wait_for_workers()

        def build(env, status):
            return demo.wheel(cluster.flag, env=env, program=[*far, *TFBUILD], status=status)

        run = build(variables, 0)
        assert hashes(run) == hashes(local)
        stage = run.target["stages"][0]
        assert {stage["worker"], *stage["compiled_on"]} == {"near", "far"}
        _, strangers = certificate(trustme.CA(), tmp_path, "stranger")
        assert "cannot reach the scheduler at tls://" in build(strangers, 1).stderr


def test_a_scheduler_that_other_machines_can_reach_is_refused_on_loopback_too(
    project, two_hosts, tmp_path
):
    (near, near_address), _ = two_hosts
    demo = project()
    # Dask names itself by the address of the default route.
    subprocess.run([*near, "ip", "route", "add", "default", "via", near_address], check=True)
    with Cluster(tmp_path / "cluster", host="0.0.0.0", within=near) as cluster:
        port = cluster.address.rpartition(":")[2]
        flag = f"--cluster=tcp://127.0.0.1:{port}"
        run = demo.wheel(flag, program=[*near, *TFBUILD], status=2)
    assert f"also listens at tcp://{near_address}:{port} without TLS" in run.stderr
    assert not demo.wheels()
