"""`frnet.ray` on a real cluster. `test_ray.py` runs this, in a private network namespace."""

import fcntl
import json
import os
import shutil
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import ray
import town
from manual import examples
from support import command

import frnet
from frnet.ray import Report, label_dataset, label_folder
from frnet.ray.actor import Labeller
from frnet.ray.data import LabelRow
from frnet.ray.pool import Pool

from .conftest import write_drive
from .tools import DEMO, execute, shell, wait_for


@pytest.fixture(scope="module", autouse=True)
def private_loopback():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    here = os.readlink("/proc/self/ns/net")
    assert os.environ.get("OUTER_NETWORK", here) != here, "run test_ray.py, which makes a namespace"
    set_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


@pytest.fixture(scope="module")
def cluster(samples):
    os.chdir(samples)
    with frnet.ray.cluster(num_cpus=2, num_gpus=1, object_store_memory=100 << 20):
        yield


def contents(folder):
    """Hidden files too, so that a temporary file left behind would show."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder): path.read_bytes() for path in files}


def kill_the_writer_of(folder):
    """Kills the worker of our own cluster that has a file open there. Gives whether one had."""

    def is_writing(process):
        return any(file.path.startswith(f"{folder}/") for file in process.open_files())

    for process in psutil.Process().children(recursive=True) if any(folder.glob("*.tmp")) else ():
        try:
            if is_writing(process):
                # Frozen, it cannot finish between the second look and the kill.
                process.suspend()
                wait_for(lambda: process.status() == psutil.STATUS_STOPPED)  # noqa: B023
                if is_writing(process):
                    process.kill()
                    return True
                process.resume()
        except psutil.Error:
            continue
    return False


def label_and_kill(recordings, output, **options):
    with ThreadPoolExecutor(1) as thread:
        killed = thread.submit(wait_for, lambda: kill_the_writer_of(output / "m"))
        report = label_folder(recordings, output, DEMO, **options)
        killed.result()
    return report


@pytest.fixture(scope="module")
def recordings(tmp_path_factory, sweeps):
    """Clouds, with a long bag halfway through them, and a damaged file."""
    folder = tmp_path_factory.mktemp("recordings")
    write_drive(folder / "m/drive", {"/points": sweeps})
    for name, points in zip(["a.bin", "a.npy", "b.pcd", "x.pcd", "y.ply"], sweeps, strict=False):
        points.tofile(folder / name) if name == "a.bin" else frnet.Cloud(points).save(folder / name)
    (sweeps[0] * np.float32([1, 1, 1, 0])).tofile(folder / "z.bin")
    (folder / "damaged.pcd").write_bytes((folder / "b.pcd").read_bytes()[:999])
    return folder


def test_the_manuals_command_starts_a_cluster_of_its_own(samples):
    assert not ray.is_initialized()
    [example] = examples("docs/guides/bags.md#on-a-ray-cluster", "sh")
    result = shell(example, samples)
    assert result.stdout.endswith("labelled 3, skipped 0 already finished, 0 failed\n")
    assert "3/3" in result.stderr
    again = ["segment", "recordings", "-o", "labelled", "--json", *DEMO]
    assert json.loads(command(*again, cwd=samples).stdout)["skipped"] == 3


def test_our_cluster_listens_on_loopback_alone_and_gathers_no_statistics(cluster):
    ray.get(ray.remote(lambda: None).remote())
    listening = [c.laddr.ip for c in psutil.net_connections() if c.status == psutil.CONN_LISTEN]
    assert listening and {ip.removeprefix("::ffff:") for ip in listening} <= {"127.0.0.1", "::1"}
    commands = " ".join(" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))
    assert "raylet" in commands and "UsageStatsHead" not in commands


def test_actors_reserve_their_share_of_a_gpu(cluster, samples, tmp_path, monkeypatch):
    """The GPU is only a number in Ray's accounts."""

    class Reporting(Labeller):
        def label(self, source, output):
            gpus = ray.get_runtime_context().get_assigned_resources()["GPU"]
            return super().label(source, output) | {"gpus": gpus}

    monkeypatch.setattr("frnet.ray.pool.Labeller", Reporting)
    report = label_folder(samples / "recordings", tmp_path, DEMO, gpus_per_actor=0.75)
    assert report.ok and [entry["gpus"] for entry in report.inputs] == [0.75] * 3


def test_a_sweep_that_kills_its_actor_is_tried_a_few_times(cluster, sweeps, tmp_path, monkeypatch):
    class Dying(LabelRow):
        def label(self, sweep):
            with open(tmp_path / "attempts", "a") as file:
                print(ray.get_runtime_context().get_assigned_resources()["GPU"], file=file)
            os._exit(1)

    monkeypatch.setattr("frnet.ray.data.LabelRow", Dying)
    dataset = ray.data.from_items([{"points": sweeps[0]}])
    options = {"sensor": "qt128", "backend": "cpu", "actors": 1, "gpus_per_actor": 0.5}
    with pytest.raises(ray.exceptions.RayActorError):
        label_dataset(dataset, "demo", retries=1, **options).take_all()
    assert (tmp_path / "attempts").read_text().split() == ["0.5"] * 2


def test_outputs_equal_the_commands_though_a_worker_is_killed(cluster, recordings, tmp_path):
    report = label_and_kill(recordings, tmp_path / "ray", only=["car", "manmade"], filtered=False)
    words = ["segment", recordings, "-o", tmp_path / "command", "--only=car,manmade", "--json"]
    summary = json.loads(command(*words, *DEMO, status=1).stdout)
    assert contents(tmp_path / "ray") == contents(tmp_path / "command")
    assert len(contents(tmp_path / "ray")) == 7

    assert report.counts() == {"labelled": 7, "skipped": 0, "failed": 1, "with_losses": 0}
    assert not report.ok and report.warnings == ["an actor died, and was replaced"]
    for ours, theirs in zip(report.to_dict()["inputs"], summary["inputs"], strict=True):
        assert ours | {"output": 0} == ours | theirs | {"output": 0}
    by_name = {os.path.basename(entry["input"]): entry for entry in report.inputs}
    retried = {name: entry["attempts"] for name, entry in by_name.items() if entry["attempts"] > 1}
    assert retried == {"drive": 2, "damaged.pcd": 3}
    assert "--intensity-field" in by_name["z.bin"]["warnings"][0]
    _, row, _ = str(report).splitlines()
    assert row.split()[:2] == [str(recordings / "damaged.pcd"), "3"] and "truncated" in row


def test_a_loss_fails_and_a_file_of_the_users_is_kept(cluster, samples, tmp_path):
    folder, output = tmp_path / "in", tmp_path / "out"
    folder.mkdir()
    shutil.copy(samples / "sweep.pcd", folder)
    (folder / "survey.e57").write_bytes(b"ASTM-E57")
    report = label_folder(folder, output, DEMO, actors=1)
    assert not report.ok and not report.failures and "survey.e57" in str(report)

    (output / "sweep.pcd").write_text("corrected")
    report = label_folder(folder, output, DEMO, actors=1, strict=False, retries=0)
    assert not report.ok and "--force" in report.failures[0]["error"]
    assert (output / "sweep.pcd").read_text() == "corrected"
    assert label_folder(folder, output, DEMO, actors=1, strict=False, force=True).ok


def test_an_input_that_uses_up_its_attempts_is_in_the_table(cluster, recordings, tmp_path):
    shutil.copytree(recordings / "m", tmp_path / "in/m")
    report = label_and_kill(tmp_path / "in", tmp_path / "out", retries=0)
    assert "its actor died" in report.failures[0]["error"]
    assert contents(tmp_path / "out") == {}


def test_each_drive_goes_whole_to_an_actor_and_gets_the_commands_bytes(cluster, tmp_path):
    clouds = [town.plain(town.sweep(frame)) for frame in range(4)]
    town.write_folder(tmp_path / "in/street", clouds)
    write_drive(tmp_path / "in/bag", {"/points": clouds})

    def on_ray():
        out = tmp_path / "ray"
        drive = {"vote": True, "instances": True, "objects": out / "objects.csv"}
        return label_folder(tmp_path / "in", out, DEMO, actors=2, **drive)

    report, out = on_ray(), tmp_path / "command"
    drive = "--vote", "--instances", "--objects", out / "objects.csv"
    command("segment", tmp_path / "in", "-o", out, *drive, *DEMO)
    assert report.ok and contents(tmp_path / "ray") == contents(out)
    assert [(it["frames"], it["drive"]["poses"]) for it in report.inputs] == [
        (4, "by odometry")
    ] * 2
    assert len((out / "street.objects.csv").read_text().splitlines()) > 4
    assert on_ray().counts()["skipped"] == 2


def test_a_run_that_cannot_work_fails_with_its_cause(cluster, recordings, tmp_path, monkeypatch):
    with pytest.raises(TypeError, match="no keyword `colour`"):
        label_folder(recordings, tmp_path, DEMO, colour="red")
    with monkeypatch.context() as patch, pytest.raises(Exception, match="frnet download"):
        patch.setenv("HOME", str(tmp_path))
        label_folder(recordings, tmp_path)
    with pytest.raises(ValueError, match="no node has"):
        label_folder(recordings, tmp_path, DEMO, resources={"p150": 1})
    with pytest.raises(RuntimeError, match="no actor can label.*p150"):
        label_folder(recordings, tmp_path, model="demo", sensor="qt128", backend="p150", actors=1)
    assert contents(tmp_path) == {}


def test_an_actor_with_another_model_leaves_its_share_to_the_others(cluster, recordings, tmp_path):
    words = [str(recordings), "-o", str(tmp_path), "--model=demo"]
    job = frnet._native.Job([*words, "--sensor=qt128"])
    pool = Pool([*words, "--sensor=ot128"], job.identity, {"num_cpus": 1}, 0, Report())
    pool.start_worker()
    pool.arguments = [*words, "--sensor=qt128"]

    def once_it_has_replied(items):
        ray.wait(list(pool.busy))
        yield from items

    items, _ = job.items()
    entries = pool.run(once_it_has_replied(items[:3]), size=1)
    assert [entry["status"] for entry in entries] == ["labelled"] * 3
    [warning] = pool.report.warnings
    assert "another model" in warning


def test_a_stage_of_ray_data_gives_each_row_its_labels(cluster, sweeps, model):
    rows = [{"number": k, "points": points} for k, points in enumerate(sweeps[:4])]
    rows.append({"number": 4, "points": sweeps[0][:, :2]})
    dataset = ray.data.from_items(rows, override_num_blocks=2)
    options = {"sensor": "qt128", "backend": "cpu", "intensity_scale": 0.001}
    with pytest.raises(TypeError, match="colour"):
        label_dataset(dataset, "demo", colour="red")
    labelled = label_dataset(dataset, "demo", on_error="record", actors=1, **options).take_all()
    *good, bad = sorted(labelled, key=lambda row: row["number"])
    for row, points in zip(good, sweeps[:4], strict=True):
        expected = model(points, intensity_scale=0.001, warn=False)
        for name in "labels", "scores", "valid", "kept":
            assert np.array_equal(row[name], getattr(expected, name))
        assert "intensity" in row["warnings"] and row["error"] == ""
    assert "shape" in bad["error"] and len(bad["labels"]) == 0


def test_the_manuals_programs_run(cluster, capsys, model):
    for example in examples("docs/guides/bags.md#on-a-ray-cluster", "python"):
        execute(example)
    printed = capsys.readouterr().out
    assert "skipped 3 already finished, 0 failed" in printed
    assert f"1.pcd {model('recordings/1.pcd').kept.sum()} points kept" in printed
