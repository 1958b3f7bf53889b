"""Starting Ray on this machine, or joining a cluster, without it reaching for any other address."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_address
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from simgym.core.errors import SimgymError
from simgym.runtime.optional import require

NO_TPU = {"TPU": 0}
"""On a machine with a TPU, detecting it asks Google Cloud's metadata server."""


def check_ray(address: str | None) -> None:
    """Refuse at once what Ray would refuse only after minutes of retries."""
    # Not imported yet: Ray reads the variables of `loopback_only` as it loads.
    require("ray", "Running with --workers or --ray", "ray")
    if address is not None and address != "auto":
        try:
            socket.create_connection(_host_and_port(address), timeout=10).close()
        except OSError as error:
            raise SimgymError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None


@contextmanager
def loopback_only() -> Iterator[None]:
    """Ray nodes that are started in this block stay on 127.0.0.1."""
    # Despite its name, the first applies on Linux too. Without it Ray finds its own IP by a socket aimed at 8.8.8.8.
    with _variables(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0"):
        from ray._private import node, ray_constants

        # With the dashboard and usage statistics both off, Ray 2.61 still starts its API server, which then asks three
        # clouds' metadata servers where it runs. No setting stops that, and nothing here needs the server.
        with patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False), patch.object(node.Node, "start_api_server"):
            yield


@contextmanager
def ray_session(address: str | None, cores: int) -> Iterator[Any]:
    """The `ray` module, connected to the cluster at `address`, or else to a private one with `cores` cores.

    A connection that the caller's program has made already is used, and left open.
    """
    check_ray(address)
    with ExitStack() as stack:
        if address is None or (address != "auto" and _is_loopback(_host_and_port(address)[0])):
            stack.enter_context(loopback_only())
        import ray

        if not ray.is_initialized():
            private: dict[str, Any] = {
                "num_cpus": cores,
                "resources": NO_TPU,
                "include_dashboard": False,
                "object_store_memory": 2**28,
            }
            stack.callback(ray.shutdown)
            try:
                # Under `uv run`, Ray would upload the current folder and build a venv for each worker.
                with patch.object(ray._private.ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
                    ray.init(address or "local", logging_level=logging.ERROR, **({} if address else private))
            except (OSError, RuntimeError, ValueError) as error:
                cause = " ".join(str(error).split()).rstrip(".")
                if address is None:
                    raise SimgymError(f"Cannot start Ray: {cause}.") from error
                raise SimgymError(
                    f"Cannot join the Ray cluster at {address}: {cause}. Run simgym on one of the cluster's nodes."
                ) from error
        yield ray


def _host_and_port(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        if "/" not in address and parts.hostname and parts.port:
            return parts.hostname, parts.port
    raise SimgymError(
        f"--ray takes the head node's HOST:PORT, as `ray start` prints it, or auto; not '{address}'. "
        "Run simgym on one of the cluster's nodes."
    )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def _variables(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
