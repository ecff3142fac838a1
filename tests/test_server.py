"""The real command, on a loopback port."""

import http.client
import json
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import pytest
from fastapi.testclient import TestClient

from wholedoc import load
from wholedoc.models.trained import TrainedModel
from wholedoc.server.routes import application

import toys

TEXTS = [*toys.multi_label(24, seed=5)[0], "", "Étude 😀 rent", toys.filler(random.Random(0), 500)]


@pytest.fixture(scope="module")
def model(make, tmp_path_factory):
    clf = make("linear", target_precision=0.8).fit(*toys.multi_label())
    clf.save(folder := tmp_path_factory.mktemp("served") / "model")
    return folder


@pytest.fixture(scope="module")
def client(serving, model):
    with serving(model) as (address, _), connected(address) as client:
        yield client


@pytest.fixture
def held(model, monkeypatch):
    """A server with room for four requests, whose model waits to be let go. It notes the size of each batch."""
    busy, go, batches, predict = threading.Event(), threading.Event(), [], TrainedModel.predict

    def slowly(self, corpus):
        batches.append(len(corpus))
        busy.set()
        assert go.wait(60)
        return predict(self, corpus)

    monkeypatch.setattr(TrainedModel, "predict", slowly)
    with TestClient(application(load(model).model_, None, 4, None)) as client:
        yield client, busy, go, batches


def connected(address):
    return httpx2.Client(base_url=address, trust_env=False, timeout=60)


def results(client, route, texts):
    return client.post(route, json={"texts": texts}).raise_for_status().json()["results"]


def begun(address, length):
    """A request of which only the headers have been sent."""
    connection = http.client.HTTPConnection(address.removeprefix("http://"), timeout=60)
    connection.request("POST", "/predict", headers={"Content-Length": length, "Content-Type": "application/json"})
    return closing(connection)


def test_python_the_command_http_and_an_export_agree(cli, make, serving, tmp_path):
    (clf := make("hybrid", target_precision=0.8).fit(*toys.multi_label())).save(tmp_path / "model")
    clf.export(tmp_path / "export")
    (tmp_path / "texts.jsonl").write_text("".join(json.dumps({"id": n, "text": t}) + "\n" for n, t in enumerate(TEXTS)))
    expected = {"predict": [*clf.predictions(TEXTS).records()], "explain": clf.explain(TEXTS)}
    with serving(tmp_path / "export") as (address, _), connected(address) as client:
        for command, records in expected.items():
            toys.assert_alike(results(client, f"/{command}", TEXTS), records)
            for folder in "model", "export":
                lines = cli(command, tmp_path / folder, tmp_path / "texts.jsonl")[1].splitlines()
                toys.assert_alike([*map(json.loads, lines)], records)


def test_clients_at_once_get_the_answers_that_they_would_in_series(client):
    rng = random.Random(0)
    requests = [(rng.choice(["/predict", "/explain"]), rng.sample(TEXTS, rng.randint(0, 4))) for _ in range(80)]
    with ThreadPoolExecutor(8) as clients:
        together = [*clients.map(lambda request: results(client, *request), requests)]
    toys.assert_alike(together, [results(client, *request) for request in requests])


def test_overload_is_turned_away_and_the_rest_are_merged(held):
    client, busy, go, batches = held
    with ThreadPoolExecutor(9) as clients:
        answers = [clients.submit(client.post, "/predict", json={"texts": TEXTS[:1]})]
        assert busy.wait(60)
        refused = threading.Semaphore(0)
        for _ in range(8):
            answers.append(clients.submit(client.post, "/predict", json={"texts": TEXTS[:1]}))
            answers[-1].add_done_callback(lambda _: refused.release())
        assert all(refused.acquire(timeout=60) for _ in range(5))
        assert client.get("/health").json() == {"status": "ok"}
        go.set()
    answers = sorted((answer.result() for answer in answers), key=lambda answer: answer.status_code)
    assert [answer.status_code for answer in answers] == [200] * 4 + [503] * 5
    assert (answers[-1].headers["retry-after"], batches) == ("1", [1, 3])
    assert len(results(client, "/predict", TEXTS)) == len(TEXTS)


def test_a_fault_in_the_model_does_not_stop_the_server(model, monkeypatch):
    with TestClient(application(load(model).model_, None, 4, None), raise_server_exceptions=False) as client:
        with monkeypatch.context() as patch:
            patch.setattr(TrainedModel, "predict", lambda *_: 1 / 0)
            assert client.post("/predict", json={"texts": ["A"]}).status_code == 500
        assert len(results(client, "/predict", ["A"])) == 1


@pytest.mark.parametrize(
    "body", ["", "{", "[]", '{"text": "A"}', '{"texts": "A"}', '{"texts": [{"a": 1}]}', '{"texts": [[[[["A"]]]]]}']
)
def test_a_mistake_gets_a_sentence(client, body):
    answer = client.post("/predict", content=body, headers={"Content-Type": "application/json"})
    assert (answer.status_code, '{"texts": [' in answer.json()["detail"]) == (422, True)


def test_odd_json_is_no_fault(client):
    def status(body):
        return client.post("/explain", content=body, headers={"Content-Type": "application/json"}).status_code

    assert status('{"texts": ["The rent rent \\ud800 \\u0000."]}') == 200
    assert status('{"texts": ' + "[" * 100_000 + "]" * 100_000 + "}") in (400, 422)


def test_limits(client):
    assert client.post("/predict", json={"texts": ["A"] * 10_001}).status_code == 413
    with begun(str(client.base_url), 50_000_001) as connection:
        assert connection.getresponse().status == 413


def test_a_body_in_chunks_has_the_same_limit(model, monkeypatch):
    monkeypatch.setattr("wholedoc.server.routes.MOST_BYTES", 100)
    with TestClient(application(load(model).model_, None, 4, None)) as client:
        assert [client.post("/view", content=iter([b"A " * n])).status_code for n in (40, 60)] == [200, 413]


def test_other_sites_pages_cannot_use_it(client):
    assert client.get("/", headers={"Host": "rebound.example"}).status_code == 403
    assert client.post("/view", content="A", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403


def test_a_key(serving, model):
    with serving(model, WHOLEDOC_API_KEY="sesame") as (address, _), connected(address) as client:
        keys = {}, {"X-API-Key": "sesam"}, {"X-API-Key": "sesame"}, {"Authorization": "Bearer sesame"}
        for route in "/predict", "/explain", "/view":
            statuses = [client.post(route, json={"texts": ["A"]}, headers=key).status_code for key in keys]
            assert statuses == [401, 401, 200, 200]
        assert client.get("/health").status_code == 200


def test_the_api_is_described(client):
    assert {*client.get("/openapi.json").json()["paths"]} == {"/predict", "/explain", "/health"}


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_it_answers_what_it_has_taken_before_it_stops(serving, model, stop):
    body = json.dumps({"texts": TEXTS}).encode()
    with serving(model) as (address, process), begun(address, len(body)) as connection, connected(address) as client:
        client.get("/health")  # by when it has read the other's headers
        process.send_signal(stop)
        connection.send(body)
        assert len(json.load(connection.getresponse())["results"]) == len(TEXTS)
        assert (process.wait(60), process.stderr.read()) == (0, "")


def test_a_port_in_use(cli, client, model):
    code, _, said = cli("serve", model, "--port", client.base_url.port)
    assert (code, "Give another --port" in said) == (2, True)


@pytest.mark.parametrize(("task", "data"), [("segments", toys.clauses), ("pair", toys.pairs), ("choice", toys.choices)])
def test_the_other_tasks(make, task, data):
    clf, texts = make(task=task, epochs=0).fit(*data(30)), data(4, seed=1)[0]
    with TestClient(application(clf.model_, None, 4, None)) as client:
        toys.assert_alike(results(client, "/explain", texts), clf.explain(texts))
        assert "<article>" in client.post("/view", content="The rent.", params={"asked": "Is it\nrent\nlevy"}).text
        assert client.post("/predict", json={"texts": [[["A"], ["B"], ["C"], ["D"]]]}).status_code == 422
