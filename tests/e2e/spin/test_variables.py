"""A Spin app's variables, its runtime-config.toml, and the interfaces that are only imported."""

import pytest

from support.spin import RUST, component, manifest

VARIABLES = """
[variables]
from_static = { required = true }
from_prefix = { default = "unused" }
from_bare = { default = "unused" }
from_usual = { required = true, secret = true }
from_dotenv = { required = true }
from_default = { default = "default" }
"""
OWN = {
    "all": "{{from_static}} {{ from_prefix }} {{ from_bare }} {{ from_usual }} {{ from_dotenv }} {{ from_default }}",
    "plain": "{ naïve }",
}
ALL = "static prefixed bare {{ usual }} dot env default"
PROVIDERS = """
[[config_provider]]
type = "static"
values = { from_static = "static" }

[[config_provider]]
type = "env"
prefix = "SHOP"
"""


@pytest.fixture(scope="module")
def app(shared_spin):
    return shared_spin.start(
        manifest(VARIABLES, component("python", route="/...", variables=OWN), component("sdk7", variables={"b": "2"})),
        env={
            "SPIN_VARIABLE_FROM_STATIC": "unused",
            "SHOP_FROM_PREFIX": "prefixed",
            "FROM_PREFIX": "unused",
            "FROM_BARE": "bare",
            "SPIN_VARIABLE_FROM_BARE": "unused",
            "SPIN_VARIABLE_FROM_USUAL": "{{ usual }}",
        },
        mounts={
            "/runtime-config.toml": "\ufeff" + PROVIDERS.replace("\n", "\r\n"),
            "/.env": 'SPIN_VARIABLE_FROM_DOTENV="dot env"\r\n',
        },
    )


@pytest.mark.parametrize("get", ["fermyon_spin_variables_2_0_0.get(name)", "await variables.get(name)"])
def test_each_version_gives_the_values_and_spins_errors(app, get):
    assert app.run(get, name="all") == ALL
    assert app.run(get, name="plain") == "{ naïve }"
    assert app.run_error(get, name="from_default")["type"] == "Error_Undefined"
    assert app.run_error(get, name="not-a-name")["type"] == "Error_InvalidName"


def test_wasi_config_has_the_same_and_nothing_of_the_environment(app):
    config = "wasi_config_store_0_2_0_draft_2024_09_27"
    assert app.run(f"{config}.get_all()") == [["all", ALL], ["plain", "{ naïve }"]]
    assert app.run(f"[{config}.get(name) for name in ('all', 'FROM_BARE', 'b')]") == [ALL, None, None]


def test_a_component_sees_only_its_own(app):
    assert app.call("variable", "/sdk7", name="b") == "2"
    assert "Undefined" in app.call_error("variable", "/sdk7", name="all")
    assert app.run_error("await variables.get('b')")["type"] == "Error_Undefined"


@pytest.mark.parametrize(
    ("call", "case"),
    [
        ("fermyon_spin_llm_2_0_0.infer('model', 'prompt', None)", "Error_RuntimeError"),
        ("fermyon_spin_llm_2_0_0.generate_embeddings('model', ['text'])", "Error_RuntimeError"),
        ("fermyon_spin_mqtt_2_0_0.Connection.open('mqtt://127.0.0.1', '', '', 1)", "Error_ConnectionFailed"),
        ("await spin_mqtt_mqtt_3_0_0.Connection.open('mqtt://127.0.0.1', '', '', 1)", "Error_ConnectionFailed"),
        ("fermyon_spin_mysql_2_0_0.Connection.open('mysql://127.0.0.1')", "Error_ConnectionFailed"),
        ("await spin_mysql_mysql_3_0_0.Connection.open('mysql://127.0.0.1')", "Error_ConnectionFailed"),
    ],
)
def test_an_interface_that_is_not_built_gives_its_own_error(app, call, case):
    error = app.run_error(call)
    assert error["type"] == case
    assert error["value"].endswith(".0.0 is not supported by Wherry")


@pytest.mark.parametrize("sdk", RUST)
def test_each_rust_sdk_has_variables_a_store_and_a_database(shared_spin, sdk):
    settings = {"variables": {"a": "<{{ a }}>"}, "key_value_stores": ["default"], "sqlite_databases": ["default"]}
    text = manifest("[variables]\na = { required = true }", component(sdk, route="/...", **settings))
    app = shared_spin.start(text, env={"SPIN_VARIABLE_A": "1"})
    assert app.call("variable", name="a") == "<1>"

    for key in "bca":
        app.call("kv-set", key=key, value=key * 2)
    app.call("kv-delete", key="c")
    assert [app.call("kv-keys"), app.call("kv-get", key="a"), app.call("kv-get", key="c")] == [["a", "b"], "aa", None]
    assert "AccessDenied" in app.call_error("kv-get", store="other", key="a")

    app.call("sqlite", sql="CREATE TABLE t (a)")
    app.call("sqlite", sql="INSERT INTO t VALUES (?), (1), (1.5), (x'07'), (NULL)", param="'); DROP TABLE t; --")
    assert app.call("sqlite", sql="SELECT a FROM t") == [["'); DROP TABLE t; --"], [1], [1.5], [[7]], [None]]
    assert "no such table: u" in app.call_error("sqlite", sql="SELECT a FROM u")
    assert "AccessDenied" in app.call_error("sqlite", database="other", sql="SELECT 1")


@pytest.mark.parametrize(
    ("tables", "runtime_config", "cause"),
    [
        (
            ["[variables]\napi_key = { required = true }", component("sdk7")],
            "",
            'the variable "api_key" has no value: set SPIN_VARIABLE_API_KEY',
        ),
        ([component("sdk7", variables={"a": "{{ b }}"})], "", 'the variable "b", which the app does not declare'),
        ([component("sdk7", key_value_stores=["cache"])], "", '"sdk7" lists the key-value store "cache", which no'),
        ([component("sdk7", sqlite_databases=["shop"])], "", '"sdk7" lists the database "shop", which no'),
        (
            [component("sdk7")],
            '[[config_provider]]\ntype = "vault"\ntoken = "hunter2"',
            'line 2: config_provider[0].type is "vault", which is not supported',
        ),
    ],
    ids=["no value", "undeclared", "store", "database", "provider"],
)
def test_create_names_what_is_wrong(shared_spin, tables, runtime_config, cause):
    refusal = shared_spin.refusal(manifest(*tables), mounts={"/runtime-config.toml": runtime_config})
    assert "failed to create" in refusal
    assert cause in refusal.replace('\\"', '"')
    assert "hunter2" not in refusal
