"""Several hosts, joined by `jax.distributed`. Each trains its own seeds, and sends no arrays."""

import itertools

import jax

from coco_jax.errors import RunError, UsageError

_SECONDS_TO_LEAVE = 60  # For the others to save, when one host stops.
_FOREVER_MS = 2**31 - 1
_meetings = itertools.count()


def join(coordinator: str | None, hosts: int | None, host: int | None) -> None:
    """What is not given, JAX finds out from SLURM, Open MPI or the TPU pod."""
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    try:
        jax.distributed.initialize(
            coordinator, hosts, host, shutdown_timeout_seconds=_SECONDS_TO_LEAVE
        )
    except (ValueError, RuntimeError) as error:
        raise UsageError(
            f"Cannot join the other hosts: {str(error).splitlines()[0]}\nOutside a cluster's job, "
            "pass --coordinator=ADDRESS:PORT --hosts=N --host=I."
        ) from error


def meet() -> None:
    """Waits until every host has come this far."""
    if jax.process_count() > 1:
        from orbax.checkpoint import multihost

        try:
            key = f"coco-jax-{next(_meetings)}"
            multihost.get_barrier_sync_fn()(key=key, timeout_ms=_FOREVER_MS)
        except jax.errors.JaxRuntimeError as error:
            raise RunError("Another host has stopped. Its own output says why.") from error
