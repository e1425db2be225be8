"""A stand-in for wandb's server, on loopback: enough for runs, resuming, sweeps and agents."""

import collections
import gzip
import http.server
import json
import threading

import yaml

from coco_jax.config import points

_PLACE = {"id": "1", "name": "coco-jax", "entity": {"id": "1", "name": "lab"}}


class Server(http.server.ThreadingHTTPServer):
    def __init__(self, small_trials=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs = collections.defaultdict(lambda: {"files": collections.defaultdict(dict)})
        self.requests, self.sweep, self.trials = 0, None, []
        self.small_trials = small_trials or {}  # Settings that replace a sweep's own.
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def history(self, run):
        lines = self.runs[run]["files"]["wandb-history.jsonl"]
        return [json.loads(lines[index]) for index in sorted(lines)]

    def summary(self, run):
        lines = self.runs[run]["files"]["wandb-summary.json"]
        return json.loads(lines[max(lines)]) if lines else {}

    def stream(self, run, body):
        for name, part in (body.pop("files", None) or {}).items():
            self.runs[run]["files"][name].update(enumerate(part["content"], part["offset"]))
        self.runs[run].update(body)
        return {"exitcode": None, "limits": {}}

    def answer(self, query, given):
        if "upsertBucket" in query:
            name = given["name"]
            self.runs[name].update({key: x for key, x in given.items() if x is not None})
            bucket = {"id": name, "name": name, "displayName": name, "project": _PLACE}
            return {"upsertBucket": {"bucket": bucket, "inserted": True}}
        if "RunResumeStatus" in query:
            return {"model": _PLACE | {"bucket": self._resumed(given["name"])}}
        if "upsertSweep" in query:
            self.sweep = yaml.safe_load(given["config"])
            self.trials = self._trials()
            sweep = {"name": "sweep1", "project": _PLACE}
            return {"upsertSweep": {"sweep": sweep, "configValidationWarnings": []}}
        if "SweepWithRuns" in query:
            return {"project": {"sweep": {"config": json.dumps(self.sweep), "runs": {"edges": []}}}}
        if "createAgent" in query:
            return {"createAgent": {"agent": {"id": "agent1"}}}
        if "agentHeartbeat" in query:
            commands = [] if json.loads(given["runState"]) else [self.trials.pop(0)]
            return {"agentHeartbeat": {"agent": {"id": "agent1"}, "commands": json.dumps(commands)}}
        if "viewer" in query:
            viewer = {"id": "1", "entity": "lab", "username": "lab", "flags": "{}"}
            return {"viewer": viewer | {"teams": {"edges": []}}, "serverInfo": {"features": []}}
        if "createRunFiles" in query:
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []}}
        return {}

    def _resumed(self, run):
        if run not in self.runs:
            return None
        history = self.history(run)
        return {
            "id": run,
            "name": run,
            "summaryMetrics": json.dumps(self.summary(run)),
            "historyLineCount": len(history),
            "eventsLineCount": 0,
            "logLineCount": 0,
            "historyTail": json.dumps([json.dumps(row) for row in history[-1:]]),
            "eventsTail": "[]",
            "config": self.runs[run]["config"],
            "wandbConfig": '{"t": 1}',
        }

    def _trials(self):
        grid = {
            name: x.get("values") or [x.get("value", x.get("min"))]
            for name, x in self.sweep["parameters"].items()
        }
        return [
            {
                "type": "run",
                "run_id": f"trial{index}",
                "program": self.sweep["program"],
                "args": {name: {"value": x} for name, x in (point | self.small_trials).items()},
            }
            for index, point in enumerate(reversed(points(grid)))
        ]


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests += 1
        content = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            content = gzip.decompress(content)
        reply = {}
        if self.path == "/graphql":
            body = json.loads(content)
            reply = {"data": self.server.answer(body["query"], body.get("variables") or {})}
        elif self.path.endswith("/file_stream"):
            reply = self.server.stream(self.path.split("/")[-2], json.loads(content))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass
