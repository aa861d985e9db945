"""The server's answers, through a real client."""

import asyncio
import base64
import io
import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
import rig
from manual import examples
from support import command

import frnet
from frnet.serve.app import create_app
from frnet.serve.schema import Prediction

from .tools import DEMO, execute, metric, serving, shell

ARRAYS = ("labels", "scores", "valid", "kept")
ROOF = [1.2, 0, 1.9, 0, 0, 0]


@pytest.fixture(scope="module")
def server():
    """Started as the manual says."""
    words = shlex.split(examples("docs/guides/python.md#serve-over-http", "sh")[0])
    assert words[:3] == ["python", "-m", "frnet.serve"]
    with serving(*words[3:], "--backend", "cpu") as client:
        yield client


def post(client, points, **options):
    query = {"format": "bin", "columns": 4} | options
    return client.post("/predict", content=points.tobytes(), params=query)


def in_json(points, **options):
    return {"data": base64.b64encode(points.tobytes()).decode(), "format": "bin", **options}


def arrays_of(answer):
    assert answer.status_code == 200, answer.text
    is_json = answer.headers["content-type"] == "application/json"
    return answer.json() if is_json else np.load(io.BytesIO(answer.content))


def assert_equal(answer, result, names=ARRAYS):
    arrays = arrays_of(answer)
    for name in names:
        expected = getattr(result, name)
        assert np.array_equal(np.asarray(arrays[name], expected.dtype), expected), name


def test_labels_are_the_commands_in_every_form(server, samples, model, tmp_path):
    points = frnet.read(samples / "sweep.pcd").array.copy()
    points["x"][5] = np.nan
    np.save(tmp_path / "in.npy", points)
    command("segment", "in.npy", "-o", "out.npy", "--keep-fields", *DEMO, cwd=tmp_path)
    expected = np.load(tmp_path / "out.npy")
    assert expected["class_id"][5] == 255 and len(set(expected["class_id"])) > 3

    for format in "pcd", "PLY", ".npy", "csv":
        file = tmp_path / f"sweep.{format.strip('.').lower()}"
        frnet.Cloud(points).save(file)
        wrapped = {"data": base64.encodebytes(file.read_bytes()).decode(), "format": format}
        for output in "json", "npz":
            query = {"format": format, "output": output}
            for body in {"content": file.read_bytes()}, {"json": wrapped}:
                arrays = arrays_of(server.post("/predict", params=query, **body))
                assert np.array_equal(arrays["labels"], expected["class_id"])
                assert np.array_equal(np.float32(arrays["scores"]), expected["probability"])
                assert np.array_equal(arrays["valid"], expected["class_id"] != 255)
                assert list(arrays["class_names"]) == model.class_names
                assert {*arrays} == {*Prediction.model_fields} - {
                    "probabilities",
                    "obstacles",
                    "ground",
                    "segmented",
                }


@pytest.mark.parametrize("output", ["json", "npz"])
def test_probabilities_come_when_asked_for(server, sweeps, model, output):
    answer = post(server, sweeps[0], probabilities=True, output=output)
    assert_equal(answer, model(sweeps[0], probabilities=True), ["labels", "probabilities"])


@pytest.mark.parametrize(
    "options",
    [
        {"filter_classes": ["car", "manmade"]},
        {"filter_classes": [""]},
        {"filter_class_probability_threshold": 0.999},
        {"extrinsics": [0, 0, 1, 0, 0.5, 0]},
        {"extrinsics": [0, 0, 1, 0, 0.5, 0], "level": True, "model_height": 3.0, "crop": False},
        {"sensor_pose": ROOF},
        {"unit_scale": 0.5},
        {"intensity_scale": 0.01},
        {"intensity_field": "z"},
    ],
    ids=lambda options: "-".join(options),
)
def test_an_option_applies_to_its_own_request_alone(server, sweeps, model, options):
    points = sweeps[1].copy()
    points[0, :3] = 1, 0, -1
    plain = model(points, warn=False)
    expected = model(points, warn=False, **options)
    assert any(not np.array_equal(getattr(plain, n), getattr(expected, n)) for n in ARRAYS)
    with_commas = {k: ",".join(map(str, v)) for k, v in options.items() if isinstance(v, list)}
    assert_equal(post(server, points, **options | with_commas), expected)
    assert_equal(server.post("/predict", json=in_json(points, **options)), expected)
    assert_equal(post(server, points), plain)


def test_a_crop_box_crops_or_says_why_not(server, sweeps):
    points = sweeps[0]
    box = [0, -500, -500, 500, 500, 500]
    cropped = arrays_of(post(server, points, crop_box=box, extrinsics=ROOF))
    assert np.array_equal(cropped["valid"], points[:, 0] + 1.2 < 0)
    unplaced = arrays_of(post(server, points, crop_box=box))
    assert all(unplaced["valid"]) and "`extrinsics`" in unplaced["warnings"][0]


def test_the_merged_clouds_are_pythons(server, sweeps, model):
    wanted = {"obstacles": True, "ground": True, "segmented": True}
    [merged] = model.stream(extrinsics=ROOF, **wanted)(sweeps[0], warn=False).merged
    in_npz = arrays_of(post(server, sweeps[0], extrinsics=ROOF, output="npz", **wanted))
    by_field = post(server, sweeps[0], extrinsics=ROOF, output="json", **wanted).json()
    for name in wanted:
        expected = getattr(merged, name).array
        assert len(expected) and in_npz[name].tobytes() == expected.tobytes()
        assert tuple(by_field[name]) == expected.dtype.names
        assert np.array_equal(np.float32(by_field[name]["x"]), expected["x"])
    unplaced = post(server, sweeps[0], obstacles=True)
    assert unplaced.status_code == 422 and "extrinsics" in unplaced.json()["detail"]


def test_the_json_wins_over_the_query(server, sweeps, model):
    query = {"format": "pcd", "unit_scale": 2, "intensity_scale": 0.5}
    answer = server.post("/predict", params=query, json=in_json(sweeps[0], unit_scale=1))
    assert_equal(answer, model(sweeps[0], intensity_scale=0.5))


def test_every_answer_has_its_own_warnings(server, sweeps):
    dark = sweeps[0] * np.float32([1, 1, 1, 0])
    for output in "json", "npz", "json":
        warnings = arrays_of(post(server, dark, output=output))["warnings"]
        assert any("`intensity_field`" in warning for warning in warnings), warnings
        assert len(arrays_of(post(server, sweeps[0], output=output))["warnings"]) == 0
    on_a_map = rig.into_parent(rig.pose(x=900, y=400), sweeps[0]).astype("<f4")
    placed = arrays_of(post(server, on_a_map, sensor_pose="900,400,0,0,0,0"))
    assert placed["warnings"] == [] and placed["placement"]["origin"] == [900, 400, 0]
    as_doubles = server.post("/predict?format=bin", content=sweeps[0].astype("f8").tobytes())
    assert "float64" in arrays_of(as_doubles)["warnings"][0]
    [guess] = arrays_of(as_doubles)["warnings"]
    assert "give `columns=4` to" in guess
    assert "with `columns=" in server.post("/predict?format=bin", content=b"12345").json()["detail"]
    assert not re.search("intensity.field", server.log.read_text())


def test_each_of_eight_clients_gets_its_own_answers(server, sweeps, model):
    requests = [(points, {"intensity_scale": 1 - k / 50}) for k, points in enumerate(sweeps)]
    expected = [model(points, **options) for points, options in requests]
    before = metric(server, "frnet_requests_total", status="200")

    def client(first):
        with httpx.Client(base_url=server.base_url, timeout=120, trust_env=False) as own:
            for k in range(first, len(requests), 8):
                points, options = requests[k]
                assert_equal(
                    post(own, points, output=["json", "npz"][k % 2], **options), expected[k]
                )

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(client, range(8)))
    assert metric(server, "frnet_requests_total", status="200") == before + len(requests)


@pytest.mark.parametrize(
    ("query", "body", "cause"),
    [
        ("format=pcd", b"not a cloud", "header"),
        ("format=bin&columns=4", b"12345", "bytes"),
        ("format=pcd", b"", "empty"),
        ("", b"1234", "`format`"),
        ("format=mcap", b"1234", "'pcd'"),
        ("format=xyz&filter_classes=cra", b"1 2 3", "the nearest is `car`"),
        ("format=xyz&extrinsics=1,2,3,4,5,6,7,8", b"1 2 3", "extrinsics"),
        ("format=xyz&unit_scale=nan", b"1 2 3", "finite"),
        ("format=xyz&level=true", b"1 2 3", "extrinsics"),
        ("format=xyz&intensity_field=glow", b"1 2 3", "glow"),
        ("format=xyz", {"data": "?"}, "base64"),
        ("format=xyz", {"data": "é"}, "base64"),
        ("format=xyz", {"points": [[1, 2, 3]]}, "data: Field required"),
        ("format=xyz", {"data": [0] * 5000}, "too many values"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(server, query, body, cause):
    answer = server.post(
        f"/predict?{query}", **{"content" if type(body) is bytes else "json": body}
    )
    assert answer.status_code == 422
    assert cause in answer.json()["detail"]


def test_forms_and_encoded_bodies_are_refused(server):
    assert server.post("/predict?format=xyz", files={"file": b"1 2 3"}).status_code == 415
    zipped = {"content-encoding": "gzip"}
    assert server.post("/predict?format=bin", content=bytes(16), headers=zipped).status_code == 415


def test_no_path_that_a_client_names_is_opened(server, samples, sweeps, model, tmp_path):
    path = str(samples / "sweep.pcd")
    for text in path, f"file://{path}":
        assert server.post("/predict?format=pcd", content=text).status_code == 422
        encoded = base64.b64encode(text.encode()).decode()
        for data in text, encoded:
            assert server.post("/predict?format=pcd", json={"data": data}).status_code == 422
    target = str(tmp_path / "written")
    for name in "onnx_path", "model", "parameter_files", "p150.profile", "p150_recipe", "path":
        in_query = post(server, sweeps[0], **{name: target})
        in_body = server.post("/predict", json=in_json(sweeps[0], **{name: target}))
        for answer in in_query, in_body:
            assert answer.status_code == 422 and "no such option" in answer.json()["detail"]


def test_another_sites_page_is_refused(server):
    own = server.base_url.netloc.decode()
    port = server.base_url.port
    for host in own, f"localhost:{port}", "LOCALHOST", f"[::1]:{port}":
        headers = {"Host": host, "Origin": f"http://{host}"}
        assert server.get("/info", headers=headers).status_code == 200
    for headers in [
        {"Host": f"site.example:{port}", "Origin": f"http://site.example:{port}"},
        {"Host": "127.0.0.1.site.example"},
        {"Origin": "https://site.example"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
    ]:
        for method, path in ("POST", "/predict"), ("GET", "/info"), ("GET", "/health"):
            answer = server.request(method, path, headers=headers)
            assert answer.status_code == 403 and next(iter(headers)) in answer.json()["detail"]


def test_a_proxys_name_needs_a_token_or_to_be_allowed(model):
    async def status(**options):
        in_process = httpx.ASGITransport(create_app(model, **options))
        client = httpx.AsyncClient(transport=in_process, base_url="http://127.0.0.1")
        headers = {"Host": "proxy.example", "Origin": "https://proxy.example"}
        return (await client.get("/health", headers=headers)).status_code

    options = [{}, {"allowed_hosts": ["Proxy.example:8443"]}, {"token": "made-up"}]
    assert [asyncio.run(status(**each)) for each in options] == [403, 200, 200]


def test_a_cloud_without_usable_points_is_refused(server, sweeps):
    for points in np.zeros_like(sweeps[0]), sweeps[0] * np.float32("nan"):
        answer = post(server, points)
        assert answer.status_code == 422 and "no usable point" in answer.json()["detail"]
    on_a_map = post(server, sweeps[0] + np.float32([500_000, 5_000_000, 0, 0]))
    assert on_a_map.status_code == 422 and "`sensor_pose`" in on_a_map.json()["detail"]


def test_info_and_metrics_describe_the_server(server, sweeps, model):
    assert server.base_url.host == "127.0.0.1"
    assert server.get("/health").json() == {"status": "ok"}
    info = server.get("/info").json()
    assert (info["backend"], info["sensor"], info["is_demo"]) == ("cpu", "qt128", True)
    assert (info["model_sha256"], info["class_names"]) == (model.model_sha256, model.class_names)
    assert_equal(
        server.post("/predict", json=in_json(sweeps[0], **info["defaults"])), model(sweeps[0])
    )

    def counts():
        return np.array(
            [
                metric(server, "frnet_requests_total", status="422"),
                metric(server, "frnet_request_seconds_count"),
                metric(server, "frnet_stage_seconds_count", stage="inference"),
                metric(server, "frnet_points_total"),
                metric(server, "frnet_warned_answers_total"),
            ]
        )

    before = counts()
    post(server, sweeps[0], colour="red")
    post(server, sweeps[0])
    post(server, sweeps[0], crop=True)
    assert list(counts() - before) == [1, 2, 2, 2 * len(sweeps[0]), 1]
    assert metric(server, "process_resident_memory_bytes") > 0


def test_a_backend_that_keeps_failing_makes_the_server_unhealthy(model, sweeps):
    class Failing:
        faults = 3

        def __getattr__(self, name):
            return getattr(model, name)

        def __call__(self, *arguments, **options):
            self.faults -= 1
            if self.faults >= 0:
                raise RuntimeError("the card did not answer")
            return model(*arguments, **options)

    async def use(client):
        for health in 200, 200, 503:
            answer = await post(client, sweeps[0])
            assert answer.status_code == 500 and "did not answer" in answer.json()["detail"]
            assert (await client.get("/health")).status_code == health
        assert_equal(await post(client, sweeps[0]), model(sweeps[0]))
        assert (await client.get("/health")).status_code == 200

    in_process = httpx.ASGITransport(create_app(Failing()))
    asyncio.run(use(httpx.AsyncClient(transport=in_process, base_url="http://127.0.0.1")))


def test_a_request_whose_client_has_left_is_not_run(model, sweeps):
    request = {"type": "http", "method": "POST", "path": "/predict", "headers": []}
    events = iter([{"type": "http.request", "body": sweeps[0].tobytes()}])
    sent = []

    async def receive():
        return next(events, {"type": "http.disconnect"})

    async def send(message):
        sent.append(message)

    asyncio.run(create_app(model)(request | {"query_string": b"format=bin"}, receive, send))
    assert sent[0]["status"] == 499


@pytest.mark.slow
@pytest.mark.parametrize("name", ["positive", "negative"])
def test_schemathesis_finds_no_answer_outside_the_description(server, sweeps, name):
    # They take a second to import, which a run without the slow tests need not spend.
    import schemathesis
    from hypothesis import HealthCheck, given, settings
    from hypothesis import strategies as st
    from schemathesis.specs.openapi.checks import positive_data_acceptance

    mode = schemathesis.GenerationMode(name)
    schema = schemathesis.openapi.from_url(str(server.base_url.join("/openapi.json")))
    schema.validate()
    statuses = set()

    def check(case):
        # A body that fits the description need not be a cloud, so a 422 for it is right.
        answer = case.call_and_validate(excluded_checks=[positive_data_acceptance])
        statuses.add(answer.status_code)

    @given(schema["/predict"]["POST"].as_strategy(mode), st.booleans())
    @settings(
        max_examples=60,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    def check_predict(case, with_a_cloud):
        # Random bytes never get past the reader, and the options would meet no model.
        if with_a_cloud and mode.value == "positive":
            case.query = (case.query or {}) | {"format": "bin", "columns": 4}
            if case.media_type == "application/json":
                case.body |= in_json(sweeps[0][:50], columns=4)
            else:
                case.body = sweeps[0][:50].tobytes()
        check(case)

    check_predict()
    assert statuses >= ({200, 422} if mode.value == "positive" else {422})
    for path in "/health", "/info", "/metrics":
        check(schema[path]["GET"].Case())


def test_the_manuals_examples_run(server, samples, tmp_path, monkeypatch, capsys, model):
    def for_this_server(example):
        return example.replace("127.0.0.1:8000", server.base_url.netloc.decode())

    (tmp_path / "sweep.pcd").symlink_to(samples / "sweep.pcd")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    [_, curl] = examples("docs/guides/python.md#serve-over-http", "sh")
    shell(for_this_server(curl), tmp_path)
    labels = json.loads((tmp_path / "labels.json").read_text())["labels"]
    assert labels == model("sweep.pcd").labels.tolist()
    [program] = examples("docs/guides/python.md#serve-over-http", "python")
    execute(for_this_server(program))
    assert "points are neither" in capsys.readouterr().out
