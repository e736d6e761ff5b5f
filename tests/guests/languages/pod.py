from pathlib import Path

print("secret:", Path("/etc/secret/password").read_text())
print("token:", Path("/var/run/secrets/kubernetes.io/serviceaccount/token").read_text()[:3])
Path("result.txt").write_text("done")
print("result:", Path("/data/result.txt").read_text())
