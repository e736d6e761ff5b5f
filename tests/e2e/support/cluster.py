"""A real single-node Kubernetes cluster in a test host, whose node `wherry install` sets up."""

import contextlib
import http.client
import json
import ssl
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from support.containerd import ADDRESS, Containerd
from support.cri import NAMESPACE, Cri
from support.deps import BIN, ROOT, built_engines, need
from support.host import Arg, Host
from support.wait import PATIENCE, wait_for

NODE = "node"
# The pods' bridge, which Containerd names in its CNI file, is also the node's address.
BRIDGE, NODE_IP, POD_RANGE = "cni0", "10.88.0.1", "10.88.0.0/16"
SERVICE_RANGE = "10.96.0.0/16"
API_PORT = 6443
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
# A loaded machine starts a control plane slowly.
START_TIMEOUT = 3 * PATIENCE


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


class Cluster:
    """`kubectl` on the host's PATH talks to it."""

    def __init__(self, containerd: Containerd) -> None:
        self.containerd = containerd
        self.host = containerd.host
        self._dir = self.host.new_dir("cluster")
        # One self-signed certificate is the authority, every server, and the administrator.
        self._cert, self._key = self._dir / "cert.pem", self._dir / "key.pem"
        self._kubeconfig = self._dir / "kubeconfig"
        self._daemons: dict[str, subprocess.Popen[Any]] = {}
        self.host.add_to_path(need("kubernetes") / "bin")
        self.host.env |= {"KUBECONFIG": str(self._kubeconfig), "KUBECACHEDIR": str(self._dir / "cache")}

    def start(self) -> None:
        self._make_network()
        self._make_credentials()
        self._start_api_server()
        self.containerd.start()
        self.cri = Cri(self.containerd, "runc")
        self._wait_for_path("/readyz")
        self._start_controllers()
        self._start_node()
        self._wait_for_path("/api/v1/namespaces/default/serviceaccounts/default")
        self._wait_for_path(f"/api/v1/nodes/{NODE}")
        wait_for(lambda: not self.api(f"/api/v1/nodes/{NODE}")["spec"].get("taints"), "a ready node", START_TIMEOUT)

    def kubectl(self, *args: Arg, **options: Any) -> subprocess.CompletedProcess[Any]:
        """Takes the options of Host.run."""
        return self.host.run("kubectl", *args, **options)

    def api(self, path: str, method: str = "GET", body: object = None) -> Any:
        """A call that costs far less than kubectl. It returns parsed JSON, or else text."""
        connection = http.client.HTTPSConnection(NODE_IP, API_PORT, context=self._tls, timeout=PATIENCE)
        with self.host.network(), contextlib.closing(connection):
            connection.request(method, path, json.dumps(body) if body else None, {"Content-Type": "application/json"})
            response = connection.getresponse()
            text = response.read().decode()
        if response.status >= 400:
            raise ApiError(response.status, text)
        return json.loads(text) if response.getheader("Content-Type") == "application/json" else text

    def import_archive(self, archive: Path, name: str) -> str:
        self.containerd.ctr("images", "import", archive, namespace=NAMESPACE)
        wait_for(lambda: self.cri.images.ImageStatus(image={"image": name}).image.id, f"CRI to list {name}")
        return name

    def pack(self, module: Path, name: str, *flags: Arg) -> str:
        """Puts the image that `wherry pack` makes on the node, and returns its name."""
        archive = self.host.new_dir("image") / "image.tar"
        self.host.run("wherry", "pack", module, "-t", name, "-o", archive, *flags)
        return self.import_archive(archive, name)

    def restart_containerd(self) -> None:
        self.containerd.restart()
        self.cri.wait_until_ready()
        # kubelet reconnects after a pause, and cannot list its pods until then.
        self._wait_for_path(f"/api/v1/nodes/{NODE}/proxy/runningpods/")

    def _daemon(self, program: str, flags: dict[str, object]) -> None:
        self._daemons[program] = self.host.daemon(program, program, *(f"--{k}={v}" for k, v in flags.items()))

    def _wait_for_path(self, path: str) -> None:
        def answers() -> bool:
            for name, daemon in self._daemons.items():
                if daemon.poll() is not None:
                    raise RuntimeError(f"{name} exited:\n{(self.host.dir / f'{name}.log').read_text()[-4000:]}")
            with contextlib.suppress(OSError, ApiError):
                return bool(self.api(path))
            return False

        wait_for(answers, path, START_TIMEOUT)

    def _make_network(self) -> None:
        # A fixed hardware address keeps the pods' neighbour tables right as the bridge's ports come and go.
        steps = f"""link add {BRIDGE} address 02:00:00:00:00:01 type bridge
            address add {NODE_IP}/16 dev {BRIDGE}
            link set {BRIDGE} up
            route add {SERVICE_RANGE} dev {BRIDGE}\n"""
        self.host.run("ip", "-batch", "-", input=steps)
        # The legacy tables work on kernels that lack the nftables matches which kube-proxy uses.
        tools = self.host.new_dir("iptables")
        for tool in ["iptables", "ip6tables"]:
            for suffix in ["", "-save", "-restore"]:
                (tools / f"{tool}{suffix}").symlink_to("/usr/sbin/xtables-legacy-multi")
        self.host.add_to_path(tools)

    def _make_credentials(self) -> None:
        self.host.run(
            *("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-subj", "/O=system:masters/CN=admin", "-addext", f"subjectAltName=IP:{NODE_IP}"),
            *("-keyout", self._key, "-out", self._cert),
        )
        self._tls = ssl.create_default_context(cafile=self._cert)
        self._tls.load_cert_chain(self._cert, self._key)
        server = {"server": f"https://{NODE_IP}:{API_PORT}", "certificate-authority": self._cert}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"client-certificate": self._cert, "client-key": self._key}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self._kubeconfig.write_text(json.dumps(config, default=str))

    def _start_api_server(self) -> None:
        self._daemon("etcd", {"data-dir": "/var/lib/etcd"})
        flags = {
            "etcd-servers": "http://127.0.0.1:2379",
            "advertise-address": NODE_IP,
            "secure-port": API_PORT,
            "service-cluster-ip-range": SERVICE_RANGE,
            "allow-privileged": "true",
            "tls-cert-file": self._cert,
            "tls-private-key-file": self._key,
            "client-ca-file": self._cert,
            "service-account-issuer": f"https://{NODE_IP}:{API_PORT}",
            "service-account-key-file": self._cert,
            "service-account-signing-key-file": self._key,
            "kubelet-client-certificate": self._cert,
            "kubelet-client-key": self._key,
            "kubelet-preferred-address-types": "InternalIP",
        }
        self._daemon("kube-apiserver", flags)

    def _start_controllers(self) -> None:
        alone = {"kubeconfig": self._kubeconfig, "leader-elect": "false", "secure-port": 0}
        self._daemon("kube-scheduler", alone)
        flags = {
            "root-ca-file": self._cert,
            "service-account-private-key-file": self._key,
            "flex-volume-plugin-dir": "/var/lib/volume-plugins",
            "kube-api-qps": 200,
            "kube-api-burst": 400,
        }
        self._daemon("kube-controller-manager", alone | flags)

    def _start_node(self) -> None:
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{ADDRESS}",
            "cgroupDriver": "cgroupfs",
            "authentication": {"x509": {"clientCAFile": str(self._cert)}},
            "tlsCertFile": str(self._cert),
            "tlsPrivateKeyFile": str(self._key),
            "resolvConf": "",
            "volumePluginDir": "/var/lib/volume-plugins",
            "failSwapOn": False,
            "protectKernelDefaults": True,
            "makeIPTablesUtilChains": False,
            "oomScoreAdj": 0,
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "0%", "nodefs.available": "0%", "imagefs.available": "0%"},
            "nodeStatusUpdateFrequency": "2s",
        }
        (self._dir / "kubelet.json").write_text(json.dumps(config))
        node = {"kubeconfig": self._kubeconfig, "hostname-override": NODE}
        self._daemon("kubelet", node | {"config": self._dir / "kubelet.json", "node-ip": NODE_IP})
        self._daemon("kube-proxy", node | {"cluster-cidr": POD_RANGE, "conntrack-max-per-core": 0})


@contextlib.contextmanager
def running_cluster() -> Iterator[Cluster]:
    """A cluster with a RuntimeClass for each engine."""
    with Host() as host:
        cluster = Cluster(Containerd(host))
        host.run(BIN / "wherry", "install")
        cluster.start()
        cluster.kubectl("apply", *(f"--filename={path}" for path in ROOT.glob("deploy/runtime-classes*.yaml")))
        for engine in set(built_engines()) - {each["handler"] for each in cluster.api(RUNTIME_CLASSES)["items"]}:
            cluster.api(RUNTIME_CLASSES, "POST", {"metadata": {"name": engine}, "handler": engine})
        yield cluster
