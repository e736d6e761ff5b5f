"""The autoscaling example of docs/observing.md, but for the adapter between Prometheus and the API server."""

import contextlib
import http.client
import json
import re
import textwrap

import pytest

from support.components import rust
from support.deps import ROOT, need
from support.wait import PATIENCE, wait_for

METRIC = "http_server_active_requests"


def example():
    """The pod's annotations, the adapter's rule and the autoscaler."""
    section = (ROOT / "docs/observing.md").read_text().split("## Autoscaling")[1].split("\n## ")[0]
    return re.findall(r"```yaml\n(.*?)```", section, re.DOTALL)


def send(host, address, port, path):
    connection = http.client.HTTPConnection(address, port, timeout=PATIENCE)
    with host.network():
        connection.request("GET", path)
    return contextlib.closing(connection)


def expect_of_prometheus(host, scraped, query, samples):
    """promtool evaluates `query` after a minute of scrapes that all gave `scraped`."""
    series = [{"series": name, "values": f"{value}x4"} for name, value in scraped.items()]
    expected = [{"labels": labels, "value": value} for labels, value in samples.items()]
    check = {"expr": query, "eval_time": "1m", "exp_samples": expected}
    file = host.new_dir() / "test.json"
    file.write_text(json.dumps({"tests": [{"interval": "15s", "input_series": series, "promql_expr_test": [check]}]}))
    host.run(need("promtool") / "bin/promtool", "test", "rules", file)


@pytest.mark.slow
@pytest.mark.engines("wasmtime")
def test_the_example_leads_from_requests_in_flight_to_the_autoscaler(app):
    host = app.cluster.host
    annotations, rule, autoscaler = example()
    app.cluster.pack(rust("handler"), "localhost/busy:1")
    app.kubectl("apply", "-f", "-", input=(ROOT / "deploy/example.yaml").read_text().replace("/hello:1", "/busy:1"))
    patch = "spec:\n  replicas: 1\n  strategy: {type: Recreate, rollingUpdate: null}\n  template:\n"
    app.kubectl("patch", "deployment/hello", "--patch", patch + textwrap.indent(annotations, "    "))
    app.kubectl("rollout", "status", "deployment/hello")
    (pod,) = app.wait_until_ready()
    name, address = pod["metadata"]["name"], pod["status"]["podIP"]

    def in_flight():
        with send(host, address, int(pod["metadata"]["annotations"]["prometheus.io/port"]), "/metrics") as scrape:
            return int(re.search(rf"^{METRIC} (\d+)$", scrape.getresponse().read().decode(), re.MULTILINE)[1])

    with contextlib.ExitStack() as clients:
        for _ in range(20):
            clients.enter_context(send(host, address, 8080, "/sleep?1000000"))
        wait_for(lambda: in_flight() == 20, "the requests to show")

    series = f'{METRIC}{{namespace="{app.name}",pod="{name}"}}'
    queries = dict(re.findall(r"(\w+)Query: '(.*)'", rule))
    expect_of_prometheus(host, {series: 20}, queries["series"], {series: 20})
    fields = {"Series": METRIC, "LabelMatchers": f'namespace="{app.name}",pod=~"{name}"', "GroupBy": "pod"}
    query = re.sub(r"<<\.(\w+)>>", lambda found: fields[found[1]], queries["metrics"])
    expect_of_prometheus(host, {series: 20}, query, {f'{{pod="{name}"}}': 20})

    # It takes the Deployment to its least size, and then asks for that metric.
    app.kubectl("apply", "--validate=strict", "-f", "-", input=autoscaler)
    app.wait_until_ready(2)
    wait_for(lambda: f"unable to get metric {METRIC}" in app.describe(), app.describe)
    app.kubectl("delete", "hpa/hello")
