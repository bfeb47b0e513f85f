name: fargate
description: A cluster with only Fargate
runtime:
  name: python
  options:
    virtualenv: venv
