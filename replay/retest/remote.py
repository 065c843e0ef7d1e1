"""Asking from a cluster's workers. No key goes through its scheduler."""

import socket
from dataclasses import replace
from functools import partial

from stillframe._core.evidence.base.cluster import Cluster
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import Prompt
from stillframe._core.replay.retest.asking import Answer, Patience, ask
from stillframe._core.replay.retest.endpoint import Endpoint, key_in


def refuse_loose_key(endpoint: Endpoint) -> None:
    if (endpoint.key and not endpoint.key_env) or str(endpoint) != endpoint.url:
        raise BadInput(
            f"The credentials of {endpoint} would pass through the scheduler. Take them out of "
            "the URL, and name with --key-env a variable that the workers have too."
        )


def ask_on(cluster: Cluster, endpoint: Endpoint, prompt: Prompt, patience: Patience) -> Answer:
    keyless = replace(endpoint, key="")
    return cluster.call(partial(_at_worker, socket.gethostname(), keyless, prompt, patience))


def _at_worker(sender: str, endpoint: Endpoint, prompt: Prompt, patience: Patience) -> Answer:
    worker = socket.gethostname()
    if not endpoint.host and worker != sender:  # Another model could answer in its name.
        raise BadInput(
            f"To the worker on {worker}, {endpoint} is its own machine. "
            "Give --model an address that means the same to every worker."
        )
    try:
        key = key_in(endpoint.key_env) if endpoint.key_env else ""
    except BadInput:
        raise BadInput(
            f"The worker on {worker} has no API key in {endpoint.key_env}, and keys are not "
            "sent to workers. Export it where `dask worker` starts."
        ) from None
    return ask(replace(endpoint, key=key), prompt, patience)
