import contextlib

import jax
import pytest

from coco_jax import envs, preset
from coco_jax.training import backend, learners
from coco_jax.training.programs import Programs
from tests.helpers import SPEC, some, tiny


def learning_program(name=(50, 50), **settings):
    config = tiny(steps=10**6, entropy_from="stored", **settings)
    with contextlib.closing(learners.Learners(Programs(config, SPEC), [backend.host()])) as built:
        return built._traced[name].lower()


@pytest.mark.parametrize("vmapped", [False, True])
@pytest.mark.parametrize("name", [(50, 50), "round"])
def test_buffers_are_updated_in_place(monkeypatch, vmapped, name):
    monkeypatch.setattr(learners, "is_vmapped", lambda device: vmapped)
    small, large = (
        learning_program(name, algo="coco_acre", buffer_size=rows, si_buffer_size=rows)
        .compile()
        .memory_analysis()
        for rows in (10_000, 1_000_000)
    )
    growth = large.argument_size_in_bytes - small.argument_size_in_bytes
    assert growth > 50_000_000
    assert large.alias_size_in_bytes - small.alias_size_in_bytes == growth
    assert large.temp_size_in_bytes <= small.temp_size_in_bytes + 10_000


@pytest.mark.parametrize("vmapped", some([False, True], [True]))
def test_frames_are_stored_in_place_and_lower_for_a_gpu(monkeypatch, vmapped):
    monkeypatch.setattr(learners, "is_vmapped", lambda devices: vmapped)
    config = preset("a2c_coco", env="Pong-v5", seeds=2, batch_size=4, hidden=8)
    programs = Programs(config, envs.find(config).spec)
    with contextlib.closing(learners.Learners(programs, [backend.host()])) as built:
        traced = built._traced[80, 1]
    smaller_ring = 20_000 * 84 * 84 * (1 + vmapped)
    assert traced.lower().compile().memory_analysis().temp_size_in_bytes < 0.7 * smaller_ring
    assert "stablehlo.convolution" in traced.lower(lowering_platforms=("cuda",)).as_text()


def test_numeric_settings_share_one_program():
    other = learning_program(learning_rate=0.1, gamma=0.5, classifier_temperature=1, reward_noise=2)
    assert other.as_text() == learning_program().as_text()


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_vmapped_program_lowers_for_accelerators(monkeypatch, platform):
    monkeypatch.setattr(learners, "is_vmapped", lambda device: True)
    with contextlib.closing(learners.Learners(Programs(tiny(), SPEC), [backend.host()])) as built:
        text = built._traced[50, 50].lower(lowering_platforms=(platform,)).as_text()
    assert "tensor<2x2x16x16xf32>" in text  # Seeds and twins in one product.
    assert "callback" not in text


def test_nothing_is_traced_or_compiled_once_the_run_is_under_way(train, monkeypatch):
    traces, compilations = [], []
    learn = Programs.learn
    monkeypatch.setattr(Programs, "learn", lambda *a, **k: traces.append(1) or learn(*a, **k))

    def listen(event, *_, **__):
        if event.endswith("backend_compile_duration"):
            compilations.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    counts = []
    for steps in (150, 150, 1000):  # The first also compiles what a process needs once.
        traces.clear(), compilations.clear()
        train(steps=steps, buffer_size=128, si_buffer_size=128, out=f"run{len(counts)}")
        counts.append((len(traces), len(compilations)))
    jax.monitoring.unregister_event_duration_listener(listen)
    assert counts[1] == counts[2]
    assert counts[2][0] == 2 and counts[2][1] >= 5
