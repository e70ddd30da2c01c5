apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources:
  - access.yaml
  - daemonset.yaml
configMapGenerator:
  - name: twofold-node-check
    files:
      - monitor.json
      - plugin.sh
# Put the names and tags of your own registry here.
images:
  - name: twofold
    newName: twofold
    newTag: "0.2.0"
  - name: node-problem-detector
    newName: node-problem-detector
    newTag: v0.8.20
