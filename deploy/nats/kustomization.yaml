# Lets ../kubernetes use nats.conf, since kustomize reads no plain file outside its folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: nats
    files: [nats.conf]
