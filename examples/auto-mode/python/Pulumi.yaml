name: auto-mode
description: EKS Auto Mode with node pools of your own
runtime:
  name: python
  options:
    virtualenv: venv
