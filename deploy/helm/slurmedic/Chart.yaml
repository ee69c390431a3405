apiVersion: v2
name: slurmedic
description: Recovers crashed and hung training jobs on a Slurm cluster that Slinky runs on Kubernetes.
type: application
version: 0.3.2
appVersion: "0.3.2"
kubeVersion: ">=1.25.0-0"
keywords: [slurm, slinky, training, recovery]
