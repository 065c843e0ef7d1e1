"""Sends requests to a model from the workers of a cluster."""

import dataclasses
import socket
from functools import partial

from stillframe._core.evidence.base.cluster import Cluster
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import Response
from stillframe._core.replay.retest.client import RetryPolicy, send_request
from stillframe._core.replay.retest.endpoint import Endpoint, read_key
from stillframe._core.replay.retest.request import ModelRequest


def check_cluster_credentials(endpoint: Endpoint) -> None:
    """Refuse credentials that a worker could only get through the cluster's scheduler."""
    if (endpoint.key and not endpoint.key_env) or str(endpoint) != endpoint.url:
        raise BadInput(
            f"The credentials of {endpoint} would pass through the scheduler. Take them out of "
            "the URL, and name with --key-env a variable that the workers have too."
        )


def send_request_on_cluster(
    cluster: Cluster, endpoint: Endpoint, request: ModelRequest, policy: RetryPolicy
) -> Response:
    """Have a worker ask the model. It reads the key from its own environment."""
    keyless = endpoint.without_key()
    return cluster.call(partial(_send_from_worker, socket.gethostname(), keyless, request, policy))


def check_same_server(endpoint: Endpoint, client_host: str) -> None:
    """On a worker, refuse an address that means another server here than on the client."""
    worker_host = socket.gethostname()
    if not endpoint.host and worker_host != client_host:  # Another model could answer in its name.
        raise BadInput(
            f"To the worker on {worker_host}, {endpoint} is its own machine. "
            "Give --model an address that means the same to every worker."
        )


def _send_from_worker(
    client_host: str, endpoint: Endpoint, request: ModelRequest, policy: RetryPolicy
) -> Response:
    check_same_server(endpoint, client_host)
    try:
        key = read_key(endpoint.key_env) if endpoint.key_env else ""
    except BadInput:
        raise BadInput(
            f"The worker on {socket.gethostname()} has no API key in {endpoint.key_env}, "
            "and keys are not sent to workers. Export it where `dask worker` starts."
        ) from None
    return send_request(dataclasses.replace(endpoint, key=key), request, policy)
