apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [shoal.yaml]
images:
  # Where you pushed the image that deploy/Dockerfile builds.
  - {name: shoal, newName: shoal, newTag: local}
