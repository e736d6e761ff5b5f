# For Spin apps. These have a file of their own, since a cluster with SpinKube may have the first already:
# it is the class that spin-operator's executor names.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: wasmtime-spin-v2
handler: spin
---
# Wherry's Spin shim, even on a node where the class above runs Spin's own.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: wherry-spin
handler: wherry-spin
