import io
import json
import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from processes import ROOT, free_ports
from starlette.testclient import TestClient

from raybody import Reconstructor
from raybody.body.measurements import MEASUREMENT_NAMES
from raybody.io.images import encode_image, load_image
from raybody.labelling.endpoint import Endpoint
from raybody.perception.given_people import Given
from raybody.records.person import Row
from raybody.serving.api import create_api
from raybody.serving.formats import FILE_TYPES
from raybody.serving.protocol import GATE_MARK, Health

BLANK = encode_image(np.zeros((64, 64, 3), np.uint8), "PNG")


def assert_same_people(answer, expected):
    people = Row(**answer).people
    assert len(people) == len(expected) > 0
    for ours, theirs in zip(people, expected, strict=True):
        assert np.allclose(ours.keypoints_3d, theirs.keypoints_3d, atol=0.005)
        assert np.allclose(ours.shape.betas, theirs.shape.betas, atol=0.005)


@pytest.mark.parametrize("how", [("--data-binary", "@{}"), ("-F", "file=@{}")])
def test_curl_gets_the_people_of_predict(run, server, model, photos, how):
    upload = how[0], how[1].format(photos / "dinner.jpg")
    reply = run(
        "curl", "-s", "-H", f"X-API-Key: {server.key}", *upload, f"{server.url}/v1/reconstruct"
    )
    assert_same_people(json.loads(reply.stdout), model.predict(photos / "dinner.jpg"))


def test_options_hold_for_one_request(server, skier):
    fields = {"image": ("a", skier), "height_cm": "181", "pose_method": "multiview"}
    route = "/v1/reconstruct?people=one&sex=male"
    answer = server.request("POST", route, fields=fields | {"mass_kg": "82,5 kg"}).json()
    model = Reconstructor("one", pose_method="multiview")
    assert_same_people(answer, model.predict(skier, 181, mass_kg=82.5, sex="male"))


def test_given_people_get_the_answers_of_predict(server, model, skier, marked_skier, monkeypatch):
    box, keypoints = marked_skier
    given = Given([[0, 0, 2, 2], box], [np.zeros((17, 3)), keypoints], 900)
    _, expected = model.with_options("all", "learned", masks=True).predict(skier, **vars(given))
    monkeypatch.setenv("RAYBODY_API_KEY", server.key)
    row = Endpoint.open(server.url, "all", "learned", True).predict_row("", skier, given=given)
    assert_same_people(row.model_dump(), [expected])
    assert [one.annotation_id for one in (*row.skipped, *row.people)] == ["0", "1"]
    assert row.people[0].focal_length == 900 and row.people[0].mask["size"] == expected.mask["size"]
    path = "/v1/shape?format=glb&boxes=" + json.dumps(given.boxes, separators=(",", ":"))
    nobody, mesh = (server.request("POST", f"{path}&person={n}", body=skier) for n in (0, 1))
    assert nobody.json()["skipped"][0]["reason"] == "fragment" and mesh.data.startswith(b"glTF")


def test_each_route_leaves_out_what_it_does_not_do(server, skier):
    whole, shape, pose = (
        server.request("POST", f"/v1/{route}", body=skier).json()["people"][0]
        for route in ("reconstruct", "shape", "pose")
    )
    assert shape["shape"] == whole["shape"] and shape.keys() == whole.keys()
    assert shape["body_pose"] is shape["keypoints_3d"] is None
    assert pose == whole | {"shape": whole["shape"] | {"measurements": None}}


def test_several_images_give_one_shape(server, model, photos, skier):
    views = [BLANK, skier, (photos / "street.jpg").read_bytes()]
    fields = [("image", (f"<{number}>", data)) for number, data in enumerate(views)]
    reply = server.request("POST", "/v1/reconstruct?height_cm=170", fields=fields)
    row = Row(**reply.json())
    assert (row.path, reply.headers["X-Views"]) == ("<1>", "2")
    assert np.allclose(row.people[0].shape.betas, model.fuse(views, 170).betas, atol=0.005)


def test_the_height_and_the_other_views_belong_to_the_person_picked(server, model, photos, skier):
    group = (photos / "dinner.jpg").read_bytes()
    unpicked = model.predict(group)

    def people(person, *views):
        fields = [("image", ("a.jpg", view)) for view in views]
        path = f"/v1/shape?height_cm=199&person={person}"
        return [
            one["shape"] for one in server.request("POST", path, fields=fields).json()["people"]
        ]

    first, second, *_ = people("0,1", BLANK, group)
    assert np.allclose(first["betas"], unpicked[0].shape.betas, atol=0.005)
    assert second["measurements"]["height_cm"]["value"] == pytest.approx(199, abs=0.05)
    fused, other_way_round = people("1,0", group, skier)[1], people("0,1", skier, group)[0]
    assert np.allclose(fused["betas"], other_way_round["betas"], atol=0.005)
    assert not np.allclose(fused["betas"], second["betas"], atol=0.005)
    refusal = server.request("POST", "/v1/shape?people=one&person=1", body=skier).json()
    assert "Pick from 0 to 0" in refusal["error"] and refusal["option"] == "person"


@pytest.mark.parametrize(
    ("name", "saved_as"),
    [("C:\\me\\Zoë; 1.jpg", "Zo%C3%AB%3B%201"), ("../a.b.jpg", "a.b"), ("..", "photo")],
)
def test_a_mesh_is_an_attachment_named_after_its_photo(server, skier, name, saved_as):
    fields = {"image": (name, skier), "people": "one", "format": "glb"}
    headers = server.request("POST", "/v1/shape", fields=fields).headers
    assert headers["Content-Disposition"] == f"attachment; filename*=utf-8''{saved_as}.glb"


def test_the_table_has_every_measurement_in_the_units_asked_for(server, skier):
    path = "/v1/shape?people=one&format=table&units="
    metric, imperial = (
        server.request("POST", path + query, body=skier).json()
        for query in ("metric", "imperial&height_cm=182.6&mass_kg=80")
    )
    assert len(metric["lines"]) == len(imperial["lines"]) == len(MEASUREMENT_NAMES)
    assert all(re.fullmatch(r"\d+ to \d+ (cm|kg)", line["range"]) for line in metric["lines"])
    height, weight, *_ = (line["estimate"] for line in imperial["lines"])
    assert height == "6' 0\"" and float(weight.removesuffix(" lb")) == pytest.approx(176, abs=3)
    assert ["Give the height" in str(one["notes"]) for one in (metric, imperial)] == [True, False]


@pytest.mark.parametrize("route", ["shape", "pose"])
def test_every_format_comes_from_a_route_that_leaves_something_out(server, skier, route):
    reply = server.request("POST", f"/v1/{route}?people=one&format=all&frame=upright", body=skier)
    assert re.findall(rb'form-data; name="(\w+)"', reply.data) == list(map(str.encode, FILE_TYPES))


@pytest.mark.parametrize("route", ["shape", "pose"])
def test_meshes_and_previews(server, skier, route):
    glb, png, nobody = (
        server.request("POST", f"/v1/{route}?people=one&format={kind}", body=body)
        for kind, body in (("glb", skier), ("png", skier), ("glb", BLANK))
    )
    assert len(trimesh.load_mesh(io.BytesIO(glb.data), "glb", process=False).vertices) == 6890
    assert png.headers["Content-Type"] == "image/png" and load_image(png.data).shape[0] == 640
    assert (nobody.status, nobody.json()["status"]) == (200, "no_person")


@pytest.mark.parametrize(
    ("query", "options", "status", "cause"),
    [
        ("", {"body": b""}, 400, "empty"),
        ("", {"fields": {"image": "/etc/passwd"}}, 400, "no file"),
        ("", {"body": b"x", "headers": {"Content-Type": "multipart/form-data"}}, 400, "form"),
        ("", {"fields": [("image", ("a", b"x"))] * 65}, 400, "Too many files"),
        ("", {"body": BLANK, "headers": {"Authorization": "Bearer é"}}, 401, "API key"),
        ("", {"body": b"P5 17000 17000 255\n"}, 413, "megapixels"),
        ("", {"body": b"http://example.com/a.jpg"}, 415, "not JSON, base64 or a URL"),
        ("", {"fields": [("a", ("a", BLANK)), ("b", ("b.jpg", BLANK[:50]))]}, 415, "b.jpg: "),
        ("?mass_kg=heavy", {"body": BLANK}, 422, "Cannot read the weight 'heavy'"),
        ("?sex=1", {"body": BLANK}, 422, "Write female or male"),
        ("?height_cm=200&mass_kg=35", {"body": BLANK}, 422, "BMI of 9"),
        ("?height_cm=17", {"body": BLANK}, 422, "not an adult's in cm or m"),
        ("?height_cm=17cm", {"body": BLANK}, 422, "120 to 230 cm"),
        ("?height=170", {"body": BLANK}, 422, "no option 'height'"),
        ("?boxes=1,2,3,4", {"body": BLANK}, 422, "as JSON lists"),
        ("?boxes=[[70,0,90,40]]", {"body": BLANK}, 422, "Box 0, [70.0, 0.0, 90.0, 40.0], lies out"),
        ("?keypoints=[[1,2,3]]", {"body": BLANK}, 422, "shape (1, 3)"),
        ("?boxes=[]", {"fields": [("a", ("a", BLANK))] * 2}, 422, "belong to one image"),
        ("", {"fields": {"a": ("a", BLANK), "boxes": str([0] * 257)}}, 422, "at most 256"),
        ("?focal_length=nan", {"body": BLANK}, 422, "not of millimetres"),
        ("?person=-1", {"body": BLANK}, 422, "a number from 0"),
        ("?person=0,0", {"body": BLANK}, 422, "more numbers than there are images"),
        ("?people=one", {"fields": {"a": ("a", BLANK), "people": "all"}}, 422, "once"),
    ],
)
def test_bad_requests_get_json_that_names_the_cause(server, model, query, options, status, cause):
    reply = server.request("POST", f"/v1/reconstruct{query}", **options)
    assert reply.status == status and cause in reply.json()["error"]
    assert reply.json()["model_id"] == reply.headers["X-Model-Id"] == model.model_id


def test_a_wrong_route_or_method_names_the_right_ones(server):
    replies = server.request("POST", "/v1/predict", body=BLANK), server.request("GET", "/v1/pose")
    assert [reply.status for reply in replies] == [404, 405]
    assert all("/v1/reconstruct" in reply.json()["error"] for reply in replies)


@pytest.mark.parametrize("origin", ["https://app.example", "https://other.example"])
def test_only_the_named_sites_may_call_from_a_browser(server, origin):
    asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
    asking["Access-Control-Request-Headers"] = "x-api-key"
    preflight = replace(server, key=None).request("OPTIONS", "/v1/pose", asking)
    call = server.request("POST", "/v1/pose", {"Origin": origin}, body=BLANK)
    allowed = {reply.headers.get("Access-Control-Allow-Origin") for reply in (preflight, call)}
    assert (preflight.status, allowed) == ((200, {origin}) if "app" in origin else (400, {None}))


def test_the_docs_client_works(server, photos, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/serving.md").read_text(), re.S)
    monkeypatch.setenv("RAYBODY_API_KEY", server.key)
    monkeypatch.chdir(ROOT)
    exec(code.replace("http://127.0.0.1:8000", server.url), names := {})
    assert names["waist"]["low"] < names["waist"]["value"] < names["waist"]["high"]


def test_a_bad_image_fails_no_other(server, skier):
    with ThreadPoolExecutor(12) as pool:
        post = lambda body: server.request("POST", "/v1/pose?people=one", body=body)  # noqa: E731
        replies = list(pool.map(post, [skier, skier[:9000]] * 6))
    assert [reply.status for reply in replies] == [200, 415] * 6


@pytest.mark.parametrize("headers", [{}, {"Content-Length": str(1 << 30)}])
def test_a_gigabyte_is_refused_without_being_held(server, headers):
    before, during = server.memory_bytes(), []

    def gigabyte():
        for number in range(1024):
            yield bytes(1 << 20)
            if number in (62, 1000):
                during.append(server.memory_bytes())

    assert server.request("POST", "/v1/pose", headers, body=gigabyte()).status == 413
    assert max(during) - before < 100e6


@pytest.mark.parametrize("version", ["HTTP/1.0", "HTTP/1.1\r\nConnection: close", "HTTP/1.1"])
def test_a_refusal_reaches_a_proxy_that_sends_everything_first(server, version):
    body, port = bytes(20 << 20), int(server.url.rpartition(":")[2])
    head = f"POST /v1/pose {version}\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        connection.sendall(head.encode() + body)
        assert connection.recv(100).split()[1] == b"401"


def test_metrics_count_answers_and_need_the_key(server):
    server.request("POST", "/v1/shape", body=b"junk")
    text = server.request("GET", "/metrics").data.decode()
    assert 'raybody_requests_total{route="/v1/shape",status="415"}' in text
    assert server.request("GET", "/metrics", {"Authorization": ""}).status == 401


@pytest.mark.slow
def test_schemathesis_finds_no_fault(run, server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,"
    run(
        "env", "-C", tmp_path, "schemathesis", "run", f"{server.url}/openapi.json", "--seed=0",
        "-H", f"X-API-Key: {server.key}", "--checks", checks + "response_schema_conformance",
        "--max-examples", os.environ.get("RAYBODY_TRIALS", "5"),
    )  # fmt: skip


def test_it_refuses_to_start_unsafely(run, server):
    (port,), taken = free_ports(1), server.url.rpartition(":")[2]
    for options, cause in [
        (("--host=0.0.0.0", f"--port={port}"), "needs an API key"),
        ((f"--port={taken}",), "in use"),
    ]:
        result = run("raybody", "serve", *options, status=1, env={"RAYBODY_API_KEY": ""})
        assert cause in result.stderr and len(result.stderr.splitlines()) == 1


def test_a_failure_inside_a_replica_is_json_that_the_gate_passes_on(model):
    async def fail(_):
        raise MemoryError

    health = Health(model_id=model.model_id, body_model=model.body.id, quality="default")
    api = create_api(model, health, fail, has_key=False)

    async def marked(scope, receive, send):
        await api(scope | {GATE_MARK: True}, receive, send)

    reply = TestClient(marked, raise_server_exceptions=False).post("/v1/pose", content=BLANK)
    assert (reply.status_code, Health.from_headers(reply.headers)) == (500, health)
    assert "MemoryError" in reply.json()["error"]
    assert "serve.yaml" in TestClient(api).post("/v1/pose", content=BLANK).json()["error"]


def test_uploads_stay_out_of_the_object_store(server):
    def shared_bytes():
        return sum(one.memory_info().shared for one in server.replicas())

    before = shared_bytes()
    assert server.request("POST", "/v1/pose", body=os.urandom(60 << 20)).status == 415
    assert shared_bytes() - before < 20 << 20
