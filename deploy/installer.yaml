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
      automountServiceAccountToken: false
      hostPID: true
      # kubelet runs this again after each boot, which restores a configuration that the boot has reset.
      initContainers:
        - name: install
          image: &image localhost/wherry-installer:0.1.0
          env:
            # Where the files go. Empty means /opt/wherry, or another folder if that is read-only or noexec.
            - name: PREFIX
              value: ""
            # For the node's shell. Empty restarts the service that runs containerd.
            - name: RESTART_COMMAND
              value: ""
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
