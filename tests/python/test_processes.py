"""Threads, Ctrl-C, forks and exit."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import DEMO, assert_same, program

import frnet

START = """
import contextlib, os, signal, sys, threading, time
import numpy as np
import frnet

sweep = sys.argv[1]

def open_demo(backend="cpu"):
    return frnet.FRNet.from_pretrained("demo", sensor="qt128", backend=backend)

def in_child(work):
    sys.stdout.flush()
    if not (child := os.fork()):
        signal.alarm(60)
        try:
            print(work())
        except RuntimeError as error:
            print(error)
        # An ordinary exit, which drops everything that was inherited.
        sys.exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7

def is_in_a_call():
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/comm") as name:
            if name.read().strip() == "frnet call":
                return True
    return False

def wait_for_a_call(wanted=True):
    while is_in_a_call() != wanted:
        time.sleep(0.001)
"""


def test_threads_share_a_model_and_each_gets_its_own_answer(model, points):
    def label(index):
        return model(points[index * 50 :], warn=False, intensity_scale=1 / (1 + 254 * (index % 2)))

    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(label, range(12)))
    for index, result in enumerate(together):
        assert_same(result, label(index))
        assert ("multiplied by 0.00392" in "".join(result.warnings)) == bool(index % 2)


@pytest.mark.slow
def test_three_threads_give_the_bytes_of_three_runs_in_little_more_memory_than_one(sweep):
    source = """
        import hashlib, re, sys
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        import frnet

        def digest(shift):
            result = model.stream()(points + np.float32(shift))
            return hashlib.sha256(result.labels.tobytes() + result.scores.tobytes()).hexdigest()

        def peak():  # getrusage's starts at that of the parent process
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

        points = np.fromfile(sys.argv[2], "<f4").reshape(-1, 4)
        before = peak()
        model = frnet.FRNet.from_pretrained(sys.argv[1], backend="cpu", check_pose=False)
        with ThreadPoolExecutor(3) as pool:
            print(*pool.map(digest, sys.argv[3:]))
        print(peak() - before)
    """
    model = Path(os.environ["FRNET_STAND_INS"]) / "full_qt128.onnx"
    alone = [program(source, model, sweep, shift).stdout.split() for shift in range(3)]
    *digests, memory = program(source, model, sweep, *range(3)).stdout.split()

    assert digests == [digest for digest, _ in alone] and len(set(digests)) == 3
    assert int(memory) < 1.7 * min(int(memory) for _, memory in alone)


def test_inference_releases_the_gil(model, points):
    cloud = frnet.Cloud(points)
    model(cloud)
    results = []
    thread = threading.Thread(target=lambda: results.append(model(cloud)))
    usual = sys.getswitchinterval()
    # Now a thread runs until it gives the GIL up by itself.
    sys.setswitchinterval(100)
    try:
        thread.start()
        ran_meanwhile = not results
        thread.join()
    finally:
        sys.setswitchinterval(usual)
    assert ran_meanwhile and results


def test_ctrl_c_ends_a_call_before_its_work_is_done_and_the_model_survives(sweep):
    source = """
# A shell starts a background job with the signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
model = open_demo()
before = model(sweep).labels
large = frnet.Cloud(np.tile(frnet.read(sweep).array, 400))

def interrupt():
    wait_for_a_call()
    os.kill(os.getpid(), signal.SIGINT)

wait_for_a_call(False)
threading.Thread(target=interrupt).start()
try:
    model(large, warn=False)
except KeyboardInterrupt:
    print("still working:", is_in_a_call())
print("same:", (model(sweep).labels == before).all())
"""
    assert program(START + source, sweep).stdout == "still working: True\nsame: True\n"


def test_a_forked_process_labels_on_the_cpu_and_is_told_what_it_cannot_use(sweep):
    source = """
model = open_demo()
result = model(sweep)
frames = frnet.frames(sweep)
onnx = open_demo("onnxruntime")
in_child(lambda: (model(sweep).labels == result.labels).all())
in_child(lambda: result.encode("label", label_ids="model") == open_demo()(sweep).encode("label", label_ids="model"))
in_child(lambda: next(frames))
in_child(lambda: onnx(sweep))
in_child(lambda: open_demo("onnxruntime"))
print((model(next(frames)).labels == result.labels).all(), len(onnx(sweep)) == len(result))
"""
    lines = program(START + source, sweep).stdout.splitlines()
    assert lines[:2] == ["True", "True"] and lines[5:] == ["True True"]
    assert "forked from; make it again" in lines[2]
    assert "`spawn`" in lines[3] and "`spawn`" in lines[4]


def test_a_fork_during_a_call_fails_clearly_and_exit_does_not_wait_for_the_call(sweep, tmp_path):
    source = """
model = open_demo()
wait_for_a_call(False)
opening = lambda: frnet.FRNet.from_pretrained("demo", parameter_files=[sys.argv[2]])
threading.Thread(target=opening, daemon=True).start()
wait_for_a_call()
in_child(lambda: model(sweep))
"""
    # Nobody writes to it, so reading it never ends.
    os.mkfifo(pipe := tmp_path / "parameters.yaml")
    assert "forked while another thread" in program(START + source, sweep, pipe).stdout


def test_closing_releases_the_threads_and_results_outlive_it(points):
    def threads():
        return set(os.listdir("/proc/self/task"))

    before = threads()
    with frnet.FRNet.from_pretrained("demo", threads=3, **DEMO) as model:
        result = model(points)
        assert len(threads() - before) >= 3
    deadline = time.monotonic() + 30
    while threads() - before:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert len(result.encode("label", label_ids="model")) == 4 * len(points)
    with pytest.raises(ValueError, match="closed"):
        model.with_options(crop=False)(points)


def test_memory_does_not_grow_with_calls_or_sets_of_options(model, points):
    def resident_bytes_after(calls):
        for call in range(calls):
            model(large, warn=False, filter_class_probability_threshold=call / calls)
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    # Unusable points cost memory, but no time in the network.
    large = np.vstack([points[:100], np.zeros((100_000, 4), "f4")])
    settled = resident_bytes_after(10)
    assert resident_bytes_after(30) - settled < 10 * large.nbytes


def test_onnx_runtime_is_found_in_this_python_and_not_by_the_path(sweep, tmp_path):
    (tmp_path / "onnxruntime").symlink_to(Path(os.environ["ORT_DYLIB_PATH"]).parents[1])
    environment = {"PYTHONPATH": str(tmp_path), "PATH": ""}
    source = "print(open_demo('onnxruntime').backend)"
    assert program(START + source, sweep, env=environment).stdout == "onnxruntime\n"
