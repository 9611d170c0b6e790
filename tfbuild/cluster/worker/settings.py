"""The settings that tfbuild has on a worker."""

import os
from dataclasses import replace
from pathlib import Path

from tfbuild.cluster.messages import RunFacts
from tfbuild.settings.load import load_config
from tfbuild.settings.model import Settings


def own_settings(run: RunFacts, empty_folder: Path) -> Settings:
    """The worker's variables and its user's rc file say how this machine works; else the run."""
    own = load_config(empty_folder, {}, "wheel", [], os.environ).resolve()
    network = run.network
    return replace(
        own,
        executor=run.executor if own.executor == "auto" else own.executor,
        offline=own.offline or network.offline,
        index_url=own.index_url or network.index_url,
        channel_mirror=own.channel_mirror or network.channel_mirror,
        debian_mirror=own.debian_mirror or network.debian_mirror,
    )
