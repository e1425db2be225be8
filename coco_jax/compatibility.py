"""Checks that settings, each valid alone, fit together."""

import dataclasses

from coco_jax import validation
from coco_jax.config import Config
from coco_jax.errors import UsageError

MAX_UPDATES_PER_CHUNK = 10_000  # A chunk's random numbers are all drawn at once.


def checked(config: Config) -> Config:
    """`config` with every value parsed, once its settings are known to fit together."""
    if not isinstance(config, Config):
        raise UsageError(f"Expected the settings that coco_jax.preset returns, not {config!r}.")
    config = dataclasses.replace(config, **validation.parse(vars(config)))
    for name in (config.grid or {}).keys() - validation.traced_part(config.grid).keys():
        raise UsageError(f"A grid over {name} takes several runs. Pass it to coco_jax.study.")
    (_check_on_policy if config.on_policy else _check_off_policy)(config)
    if config.discrete:
        _check_discrete(config)
    return config


def _check_off_policy(config: Config) -> None:
    if config.policy.startswith("gaussian") or config.discrete:
        raise UsageError(f"policy={config.policy} is for on-policy updates. Use policy=squashed.")
    if config.policy == "deterministic" and config.entropy_term:
        raise UsageError("A deterministic policy has no entropy. Pass --noentropy_term.")
    if config.buffer_size < config.chunk_steps:
        raise UsageError(
            f"buffer_size={config.buffer_size} cannot hold one chunk. "
            f"The nearest valid value is {config.chunk_steps}; or lower chunk."
        )
    if config.chunk_steps * config.updates_per_step > MAX_UPDATES_PER_CHUNK:
        raise UsageError(
            f"A chunk of {config.chunk_steps} steps at updates_per_step={config.updates_per_step} "
            f"passes the limit of {MAX_UPDATES_PER_CHUNK} updates per chunk. Lower either."
        )


def _check_on_policy(config: Config) -> None:
    replays = config.discrete and config.replay_updates
    too_early = config.update_after is not None and config.update_after < config.random_steps
    has_density = config.policy.startswith("gaussian") or config.discrete
    has_rate = config.updates_per_step != 1
    mistakes = {
        "needs policy=gaussian or gaussian_linear": not has_density,
        "has no replay for a weighting to weight": bool(config.weighting) and not replays,
        "has no updates_per_step. Set chunk, actor_steps or critic_steps": has_rate,
        "cannot learn from random steps. Leave update_after unset": too_early,
        "needs a chunk of at least 2 steps": config.chunk_steps < 2,
    }
    for mistake in filter(mistakes.get, mistakes):
        raise UsageError(f"update={config.update} is on-policy, and {mistake}.")


def _check_discrete(config: Config) -> None:
    least_rows = 5 * config.envs_per_seed + config.chunk_steps  # A stack, and the next chunk.
    unfit = {"on_policiness", "accumulated_error"}.intersection(config.weighting)
    mistakes = {
        "need update=a2c": config.update != "a2c",
        "need at least one hidden layer": not config.hidden,
        "take no novelty bonus, and no normalise_obs": config.novelty or config.normalise_obs,
        f"cannot use the weighting {','.join(sorted(unfit))}": unfit,
        f"need a buffer_size of at least {least_rows}": config.buffer_size < least_rows,
    }
    for mistake in filter(mistakes.get, mistakes):
        raise UsageError(f"The agents for discrete actions {mistake}.")
