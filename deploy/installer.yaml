# Installs Wherry on every node, from the image that `make package` writes. Changing the image upgrades the nodes.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: wherry-installer
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app: wherry-installer
  template:
    metadata:
      labels:
        app: wherry-installer
    spec:
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      automountServiceAccountToken: false
      hostPID: true
      initContainers:
        - name: install
          image: &image localhost/wherry-installer:0.1.0
          env:
            - name: PREFIX
              value: /opt/wherry
            # Runs on the node, and only when containerd's configuration has changed.
            - name: RESTART_COMMAND
              value: systemctl restart containerd
          securityContext:
            privileged: true
          terminationMessagePolicy: FallbackToLogsOnError
      containers:
        - name: idle
          image: *image
          command: [/bin/busybox, sleep, inf]
          resources:
            requests:
              cpu: 1m
              memory: 1Mi
          securityContext:
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
